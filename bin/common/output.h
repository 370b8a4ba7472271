/* Writing to stdout with no hidden buffer, so that a tool knows what has left it. */
#ifndef COMMON_OUTPUT_H
#define COMMON_OUTPUT_H

#include "base/buffer.h"
#include "base/error.h"

/*
 * Write all of `pending` and empty it. A failure is ZJMS_EIO, with the cause EPIPE when the reader has gone. After an
 * interrupt a reader that takes nothing is given up, with the cause EINTR.
 */
zjms_err_t output_flush(buffer_t *pending);

#endif
