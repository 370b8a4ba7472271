#include "selector/excerpt.h"

#include "base/utf8.h"

#define ELLIPSIS "..."

excerpt_t excerpt_of(slice_t text)
{
    excerpt_t excerpt = {0};
    size_t written = 0;
    size_t at = 0;
    while (at < text.size && written + UTF8_MAX_SIZE + sizeof ELLIPSIS <= sizeof excerpt.text) {
        uint32_t code_point;
        slice_t character = {text.data + at, utf8_decode(slice_after(text, at), &code_point)};
        at += character.size > 0 ? character.size : 1;
        if (character.size == 0 || !utf8_is_printable(character))
            character = slice_of(code_point >= '\t' && code_point <= '\r' ? " " : "?");
        memcpy(excerpt.text + written, character.data, character.size);
        written += character.size;
    }
    if (at < text.size)
        memcpy(excerpt.text + written, ELLIPSIS, sizeof ELLIPSIS);
    return excerpt;
}
