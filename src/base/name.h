/*
 * Destinations as text. Inside zjms a destination is always its canonical text, "queue:NAME" or "topic:NAME".
 * A temporary one has the NAME "$tmp.HOST.CONNECTION.NUMBER", with both ids in hexadecimal; HOST is all zeros when
 * it was made in a home that had no dispatcher yet.
 */
#ifndef BASE_NAME_H
#define BASE_NAME_H

#include "base/uid.h"

#define NAME_QUEUE "queue:"
#define NAME_TOPIC "topic:"
#define NAME_DEAD_LETTERS "DLQ."
#define NAME_TEMPORARY "$tmp."

enum {
    NAME_PREFIX_SIZE = 6,
    NAME_MAX_SIZE = 255,
    /* Holds any canonical text and its NUL; a dead-letter queue's name may pass NAME_MAX_SIZE. */
    NAME_BUFFER_SIZE = NAME_PREFIX_SIZE + 4 + NAME_MAX_SIZE + 1
};

/* Check a canonical text. Wildcards are for subscribing to topics. Gives ZJMS_EDESTINATION or ZJMS_ETOOLARGE. */
zjms_err_t name_check(slice_t destination, bool allow_wildcards);
/* Whether any dot-separated word after the prefix is "*" or ">". */
bool name_has_wildcards(slice_t destination);
/* "*" stands for one word and a final ">" for one or more. Neither matches a temporary destination. */
bool name_matches(slice_t pattern, slice_t destination);
/* Whether some topic matches both patterns. */
bool name_patterns_overlap(slice_t a, slice_t b);

void name_format_temporary(char text[NAME_BUFFER_SIZE], bool is_queue, uid128_t host, uid128_t connection,
                           uint64_t number);
bool name_parse_temporary(slice_t destination, uid128_t *host, uid128_t *connection);

static inline bool name_is_queue(slice_t destination)
{
    return slice_starts_with(destination, NAME_QUEUE);
}

static inline bool name_is_topic(slice_t destination)
{
    return slice_starts_with(destination, NAME_TOPIC);
}

static inline bool name_is_dead_letters(slice_t destination)
{
    return slice_starts_with(destination, NAME_QUEUE NAME_DEAD_LETTERS);
}

/* The text without its "queue:" or "topic:". */
static inline slice_t name_bare(slice_t destination)
{
    if (!name_is_queue(destination) && !name_is_topic(destination))
        return destination;
    return slice_after(destination, NAME_PREFIX_SIZE);
}

static inline bool name_is_temporary(slice_t destination)
{
    return slice_starts_with(name_bare(destination), NAME_TEMPORARY);
}

#endif
