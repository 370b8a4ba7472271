/* A message as a row of a listing. */
#ifndef CONSOLE_MESSAGE_ROW_H
#define CONSOLE_MESSAGE_ROW_H

#include <zjms.h>

#include "base/buffer.h"

/* A listing takes no more rows once it is this large. */
enum { MESSAGE_ROWS_SIZE = 2 << 20 };

/*
 * Appends {"kind", "size", "message"}, where the message is as zjms-recv --json writes it. Unless `is_whole`, a large
 * body is left out, and "preview" has its start.
 */
zjms_err_t message_row_write(zjms_message_t *message, bool is_whole, buffer_t *out);

#endif
