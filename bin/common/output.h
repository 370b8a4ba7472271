/* Writing to stdout with no hidden buffer, so that a tool knows what has left it. */
#ifndef COMMON_OUTPUT_H
#define COMMON_OUTPUT_H

#include "base/buffer.h"
#include "base/error.h"

/*
 * Writes all of `pending` and empties it. A failure is ZJMS_EIO, with the cause EPIPE if the reader has gone, or EINTR
 * if the tool was interrupted and the reader is not reading.
 */
zjms_err_t output_flush(buffer_t *pending);

#endif
