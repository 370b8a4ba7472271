/*
 * The dispatcher's log, on stderr; libzjms itself never prints. Each call writes exactly one line, from any thread.
 * Control characters and bytes that are not UTF-8 are escaped, so text from users cannot forge a line.
 */
#ifndef BASE_LOG_H
#define BASE_LOG_H

typedef enum { LOG_LEVEL_INFO, LOG_LEVEL_WARNING, LOG_LEVEL_ERROR } log_level_t;

/* Drop the lines below `level`. */
void log_set_threshold(log_level_t level);
void log_line(log_level_t level, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)

#endif
