/* Recording why a call failed, for zjms_error_detail(). */
#ifndef BASE_ERROR_H
#define BASE_ERROR_H

#include <zjms/error.h>

enum { ERROR_DETAIL_SIZE = 768 };

/* A failure kept for later, or for another thread. */
typedef struct {
    zjms_err_t code;
    int cause;
    char detail[ERROR_DETAIL_SIZE];
} failure_t;

/* The arguments may include zjms_error_detail(). A nonzero `cause` is an errno whose text is appended. */
void error_record(int cause, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

/* Record the detail and yield `code`. They are macros so that static analysis sees which code comes back. */
#define error_set(code, ...) (error_record(0, __VA_ARGS__), (code))
#define error_no_memory() error_set(ZJMS_ENOMEM, "out of memory")

/* Record "what: strerror(cause)" and return the nearest code, never ZJMS_OK. */
zjms_err_t error_from_errno(int cause, const char *format, ...) __attribute__((format(printf, 2, 3), cold));

void error_save(failure_t *failure, zjms_err_t code);
/* Make `failure` this thread's last one and return its code. */
zjms_err_t error_restore(const failure_t *failure);

#endif
