/* Message ids as text: "ID:<origin in hexadecimal>-<sequence in decimal>". */
#ifndef MESSAGE_ID_H
#define MESSAGE_ID_H

#include "base/uid.h"

enum { MESSAGE_ID_SIZE = 3 + UID_TEXT_SIZE + 1 + 20 + 1 };

/* The result lies in `text` and is followed by a NUL. */
slice_t message_id_format(char text[MESSAGE_ID_SIZE], uid128_t origin, uint64_t sequence);
bool message_id_parse(slice_t text, uid128_t *origin, uint64_t *sequence);

#endif
