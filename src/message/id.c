#include "message/id.h"

#include <inttypes.h>
#include <stdio.h>

#define PREFIX "ID:"

enum { ORIGIN_AT = sizeof PREFIX - 1, SEQUENCE_AT = ORIGIN_AT + UID_TEXT_SIZE + 1 };

slice_t message_id_format(char text[MESSAGE_ID_SIZE], uid128_t origin, uint64_t sequence)
{
    int size = snprintf(text, MESSAGE_ID_SIZE, PREFIX "%s-%" PRIu64, uid_text(origin).text, sequence);
    return (slice_t){text, (size_t)size};
}

bool message_id_parse(slice_t text, uid128_t *origin, uint64_t *sequence)
{
    *sequence = 0;
    if (text.size <= SEQUENCE_AT || !uid_parse((slice_t){text.data + ORIGIN_AT, UID_TEXT_SIZE}, origin))
        return false;
    for (size_t i = SEQUENCE_AT; i < text.size; i++)
        *sequence = *sequence * 10 + (uint64_t)(text.data[i] - '0');
    /* An id has only one spelling, so formatting it again detects both stray characters and overflow. */
    char canonical[MESSAGE_ID_SIZE];
    return slice_equals(text, message_id_format(canonical, *origin, *sequence));
}
