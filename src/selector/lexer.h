/* The tokens of a selector, one at a time. The first failure sticks, and every token after it is TOKEN_END. */
#ifndef SELECTOR_LEXER_H
#define SELECTOR_LEXER_H

#include "message/identifier.h"
#include "selector/tree.h"

typedef enum {
    TOKEN_END,
    TOKEN_IDENTIFIER,
    TOKEN_KEYWORD,
    TOKEN_LITERAL,
    TOKEN_OPERATOR,
    TOKEN_OPEN,
    TOKEN_CLOSE,
    TOKEN_COMMA,
    TOKEN_STRAY /* a character that starts no token, for the parser to say what it expected instead */
} token_type_t;

typedef struct {
    token_type_t type;
    slice_t source;
    keyword_t keyword;
    operator_t operator_type;
    zjms_value_t value;
    bool needs_minus; /* it is 9223372036854775808, whose value is already negative */
} token_t;

typedef struct {
    slice_t text;
    char *strings; /* where the next string literal goes */
    token_t token;
    const char *previous_end; /* of the token before */
    zjms_err_t err;
} lexer_t;

/* `strings` has as much room as the text. The first token is read. */
void lexer_init(lexer_t *self, slice_t text, char *strings);
void lexer_next(lexer_t *self);
/* Fail with ZJMS_ESELECTOR, giving the position of `at`. */
void lexer_fail(lexer_t *self, const char *at, const char *format, ...) __attribute__((format(printf, 3, 4)));
/* Fail because `found`, which is empty at the end of the text, is not what was expected. */
void lexer_expected(lexer_t *self, slice_t found, const char *expected);
/* Fail with an error whose detail is already recorded. */
void lexer_stop(lexer_t *self, zjms_err_t err);

#endif
