/* One-line messages on stderr, each in one write. They keep errno. */
#ifndef FEEDSHIM_COMMON_LOG_H
#define FEEDSHIM_COMMON_LOG_H

void log_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_info(const char *format, ...) __attribute__((format(printf, 1, 2)));
void log_debug(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
