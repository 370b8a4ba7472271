#include "base/name.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/utf8.h"

/* Take the next dot-separated word; `rest` becomes absent after the last. */
static slice_t next_word(slice_t *rest)
{
    slice_t word = *rest;
    const char *dot = rest->size > 0 ? memchr(rest->data, '.', rest->size) : NULL;
    if (dot)
        word.size = (size_t)(dot - rest->data);
    *rest = dot ? (slice_t){dot + 1, rest->size - word.size - 1} : (slice_t){0};
    return word;
}

bool name_has_wildcards(slice_t destination)
{
    slice_t name = name_bare(destination);
    for (size_t i = 0; i < name.size; i++)
        if ((name.data[i] == '*' || name.data[i] == '>') && (i == 0 || name.data[i - 1] == '.') &&
            (i + 1 == name.size || name.data[i + 1] == '.'))
            return true;
    return false;
}

static zjms_err_t check_wildcards(slice_t destination, bool allowed)
{
    if (!name_has_wildcards(destination))
        return ZJMS_OK;
    if (!allowed || !name_is_topic(destination))
        return error_set(ZJMS_EDESTINATION, "%.*s has a wildcard, which only a subscription to a topic may have",
                         SLICE_ARGS(destination));
    for (slice_t rest = name_bare(destination); rest.data;)
        if (slice_is(next_word(&rest), ">") && rest.data)
            return error_set(ZJMS_EDESTINATION, "in %.*s, > must be the last word", SLICE_ARGS(name_bare(destination)));
    return ZJMS_OK;
}

zjms_err_t name_check(slice_t destination, bool allow_wildcards)
{
    slice_t name = name_bare(destination);
    if (name.size == destination.size)
        return error_set(ZJMS_EDESTINATION, "a destination starts with queue: or topic:");
    if (name.size == 0)
        return error_set(ZJMS_EDESTINATION, "the name after %.*s is missing", SLICE_ARGS(destination));
    size_t limit = NAME_MAX_SIZE + (name_is_dead_letters(destination) ? strlen(NAME_DEAD_LETTERS) : 0);
    if (name.size > limit)
        return error_set(ZJMS_ETOOLARGE, "the destination's name has %zu bytes; the limit is %zu", name.size, limit);
    if (!utf8_is_printable(name))
        return error_set(ZJMS_EDESTINATION, "a destination's name must be UTF-8 with no control characters");
    return check_wildcards(destination, allow_wildcards);
}

bool name_matches(slice_t pattern, slice_t destination)
{
    if (slice_equals(pattern, destination))
        return true;
    if (name_is_queue(pattern) != name_is_queue(destination) || name_is_temporary(destination))
        return false;
    slice_t wanted = name_bare(pattern);
    slice_t given = name_bare(destination);
    while (wanted.data && given.data) {
        slice_t wanted_word = next_word(&wanted);
        slice_t given_word = next_word(&given);
        if (slice_is(wanted_word, ">") && !wanted.data)
            return true;
        if (!slice_is(wanted_word, "*") && !slice_equals(wanted_word, given_word))
            return false;
    }
    return !wanted.data && !given.data;
}

bool name_patterns_overlap(slice_t a, slice_t b)
{
    if (name_is_temporary(a) || name_is_temporary(b))
        return slice_equals(a, b);
    for (a = name_bare(a), b = name_bare(b); a.data && b.data;) {
        slice_t a_word = next_word(&a), b_word = next_word(&b);
        if (slice_is(a_word, ">") || slice_is(b_word, ">"))
            return true;
        if (!slice_is(a_word, "*") && !slice_is(b_word, "*") && !slice_equals(a_word, b_word))
            return false;
    }
    return !a.data && !b.data;
}

void name_format_temporary(char text[NAME_BUFFER_SIZE], bool is_queue, uid128_t host, uid128_t connection,
                           uint64_t number)
{
    snprintf(text, NAME_BUFFER_SIZE, "%s" NAME_TEMPORARY "%s.%s.%" PRIu64, is_queue ? NAME_QUEUE : NAME_TOPIC,
             uid_text(host).text, uid_text(connection).text, number);
}

bool name_parse_temporary(slice_t destination, uid128_t *host, uid128_t *connection)
{
    if (!name_is_temporary(destination))
        return false;
    slice_t rest = name_bare(destination);
    next_word(&rest);
    return uid_parse(next_word(&rest), host) && uid_parse(next_word(&rest), connection) && rest.size > 0;
}
