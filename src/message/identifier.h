/* Java identifiers and the keywords of selectors, which together say what a property may be called. */
#ifndef MESSAGE_IDENTIFIER_H
#define MESSAGE_IDENTIFIER_H

#include <stdint.h>

#include "base/slice.h"

typedef enum {
    KEYWORD_NONE,
    KEYWORD_AND,
    KEYWORD_BETWEEN,
    KEYWORD_ESCAPE,
    KEYWORD_FALSE,
    KEYWORD_IN,
    KEYWORD_IS,
    KEYWORD_LIKE,
    KEYWORD_NOT,
    KEYWORD_NULL,
    KEYWORD_OR,
    KEYWORD_TRUE
} keyword_t;

/* The size of the identifier or keyword that starts the text; 0 if there is none. */
size_t identifier_size(slice_t text);
/* A quick test that most names pass: the size of one that is ASCII, an identifier and no keyword; otherwise 0. */
size_t identifier_plain_size(const char *name);
keyword_t identifier_keyword(slice_t word);
/* Compare with a word of capitals, ignoring case as ASCII does. */
bool identifier_is_word(slice_t text, const char *capitals);
/* The value of a decimal digit of any script, or -1. */
int identifier_digit(uint32_t code_point);

#endif
