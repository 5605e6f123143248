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

void log_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
