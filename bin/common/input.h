/* Splits a file or a pipe into records of any length and content, without copying them. */
#ifndef COMMON_INPUT_H
#define COMMON_INPUT_H

#include "base/buffer.h"
#include "base/error.h"

typedef enum {
    INPUT_LINES, /* each ends at LF, CRLF or the end of the input, and loses its byte-order mark */
    INPUT_NULS,
    INPUT_WHOLE /* one record, even if empty */
} input_split_t;

/* Set the first four members and zero the rest. */
typedef struct {
    int fd;
    const char *name;
    input_split_t split;
    size_t max_record_size;

    buffer_t buffer;
    size_t start;    /* of the next record */
    size_t searched; /* bytes from `start` on that hold no separator */
    bool at_end;
    uint64_t records; /* handed out so far */
    uint64_t bytes;
} input_t;

/* Lend the next record that is already in memory, until the next input_fill. */
bool input_next(input_t *self, slice_t *record);
/* Whether input_fill would return at once. */
bool input_is_ready(const input_t *self);
/* Wait for more input, its end or an interrupt. Call it only once input_next has returned false. */
zjms_err_t input_fill(input_t *self);
/* How many bytes are to come, or 0 when that cannot be known. */
uint64_t input_size(const input_t *self);
void input_free(input_t *self);

/* ZJMS_EINVAL for text that starts as UTF-16 or UTF-32 does. */
zjms_err_t input_check_encoding(slice_t start);
/* A line without the byte-order mark and the blanks that start it: empty when it says nothing. */
slice_t input_skip_blanks(slice_t line);

#endif
