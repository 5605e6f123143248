/* One-line messages on stderr, each in one write. They keep errno and are escaped for the
 * terminal, so an argument may be any text of the user's. Any thread, no lock. */
#ifndef FEEDSHIM_COMMON_LOG_H
#define FEEDSHIM_COMMON_LOG_H

enum log_level {
    LOG_LEVEL_NONE,
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG,
};

/* Warnings past this many are dropped, except at LOG_LEVEL_DEBUG. */
#define LOG_WARNING_CAP 20

/* LOG_LEVEL_WARN until this is called, which options_get does. */
void log_set_level(enum log_level level);

/* `level` is not LOG_LEVEL_NONE. */
void log_at(enum log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)

#endif
