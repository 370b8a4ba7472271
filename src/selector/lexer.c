#include "selector/lexer.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/numbers.h"
#include "base/utf8.h"
#include "message/number.h"
#include "selector/excerpt.h"

static const char *end_of(const lexer_t *self)
{
    return self->text.data + self->text.size;
}

void lexer_stop(lexer_t *self, zjms_err_t err)
{
    if (self->err == ZJMS_OK)
        self->err = err;
    self->token = (token_t){.type = TOKEN_END, .source = {end_of(self), 0}};
}

void lexer_fail(lexer_t *self, const char *at, const char *format, ...)
{
    if (self->err != ZJMS_OK)
        return;
    size_t position = 1;
    for (const char *byte = self->text.data; byte < at; byte++)
        position += (*byte & 0xc0) != 0x80;
    char cause[ERROR_DETAIL_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    lexer_stop(self, error_set(ZJMS_ESELECTOR, "bad selector at position %zu: %s", position, cause));
}

void lexer_expected(lexer_t *self, slice_t found, const char *expected)
{
    if (found.size == 0)
        lexer_fail(self, found.data, "expected %s, but the selector ends", expected);
    else
        lexer_fail(self, found.data, "expected %s, but found %s", expected, excerpt_of(found).text);
}

static void read_string(lexer_t *self, slice_t rest)
{
    char *out = self->strings;
    for (size_t at = 1; at < rest.size; at++) {
        if (rest.data[at] == '\'' && !slice_has_at(rest, ++at, "'")) {
            self->token.type = TOKEN_LITERAL;
            self->token.source.size = at;
            self->token.value = zjms_string_n(self->strings, (size_t)(out - self->strings));
            self->strings = out;
            return;
        }
        *out++ = rest.data[at];
    }
    lexer_fail(self, rest.data, "expected a closing ' for the string that starts here");
}

static void read_real(lexer_t *self, slice_t text)
{
    bool single = slice_has_at(text, text.size - 1, "fF");
    double real;
    zjms_err_t err = number_parse_real(text, single, &real);
    self->token.source = text;
    self->token.value = single ? zjms_float((float)real) : zjms_double(real);
    if (err != ZJMS_OK)
        lexer_stop(self, err);
    else if (isinf(real))
        lexer_expected(self, text, single ? "a number in the range of a float" : "a number in the range of a double");
}

/* As in Java, a hexadecimal or octal literal may fill all 64 bits, and a decimal one only 63. */
static void read_integer(lexer_t *self, slice_t text, size_t at, unsigned base)
{
    uint64_t sum = 0;
    bool overflow = false;
    bool bad_digit = false;
    for (; at < text.size && !slice_has_at(text, at, "lL"); at++) {
        unsigned digit = number_digit(text.data[at]);
        bad_digit |= digit >= base;
        overflow |= __builtin_mul_overflow(sum, base, &sum);
        overflow |= __builtin_add_overflow(sum, digit, &sum);
    }
    self->token.source = text;
    self->token.value = zjms_long((int64_t)sum);
    self->token.needs_minus = base == 10 && sum == (uint64_t)INT64_MIN;
    if (bad_digit)
        lexer_expected(self, text, "octal digits after a leading 0");
    else if (overflow || (base == 10 && sum > (uint64_t)INT64_MIN))
        lexer_expected(self, text, "a number in the range of a long");
}

static void read_number(lexer_t *self, slice_t rest)
{
    bool hexadecimal = rest.data[0] == '0' && slice_has_at(rest, 1, "xX");
    size_t start = hexadecimal ? 2 : 0;
    size_t end = start;
    while (end < rest.size && number_digit(rest.data[end]) < (hexadecimal ? 16U : 10U))
        end++;
    size_t real_size = number_real_size(rest);
    self->token.type = TOKEN_LITERAL;
    if (real_size > end)
        read_real(self, (slice_t){rest.data, real_size});
    else if (hexadecimal && end == start)
        lexer_fail(self, rest.data + end, "expected hexadecimal digits after 0x");
    else if (end == start || slice_has_at(rest, end, hexadecimal ? ".pP" : ".eE"))
        lexer_fail(self, rest.data, "expected digits in this number's exponent");
    else
        read_integer(self, (slice_t){rest.data, end + slice_has_at(rest, end, "lL")}, start,
                     hexadecimal           ? 16
                     : rest.data[0] == '0' ? 8
                                           : 10);
}

static void read_word(token_t *token)
{
    token->keyword = identifier_keyword(token->source);
    token->type = token->keyword == KEYWORD_NONE ? TOKEN_IDENTIFIER : TOKEN_KEYWORD;
    if (token->keyword == KEYWORD_TRUE || token->keyword == KEYWORD_FALSE) {
        token->type = TOKEN_LITERAL;
        token->value = zjms_bool(token->keyword == KEYWORD_TRUE);
    }
}

static void read_symbol(lexer_t *self, slice_t rest)
{
    /* What people bring from other languages, or paste from a page. */
    static const struct {
        const char *text;
        const char *expected;
    } mistakes[] = {{"!=", "<> for 'not equal'"},
                    {"==", "a single ="},
                    {"&&", "AND"},
                    {"||", "OR"},
                    {"\"", "a string in single quotes"},
                    {"--", "no comment"},
                    {"/*", "no comment"},
                    {"\u00a0", "a plain space, not a no-break one"},
                    {"\u2018", "a straight quote"},
                    {"\u2019", "a straight quote"}};
    static const struct {
        const char *text;
        token_type_t type;
        operator_t operator_type;
    } symbols[] = {{"<>", TOKEN_OPERATOR, OPERATOR_NOT_EQUAL},
                   {"<=", TOKEN_OPERATOR, OPERATOR_LESS_OR_EQUAL},
                   {">=", TOKEN_OPERATOR, OPERATOR_GREATER_OR_EQUAL},
                   {"<", TOKEN_OPERATOR, OPERATOR_LESS},
                   {">", TOKEN_OPERATOR, OPERATOR_GREATER},
                   {"=", TOKEN_OPERATOR, OPERATOR_EQUAL},
                   {"+", TOKEN_OPERATOR, OPERATOR_ADD},
                   {"-", TOKEN_OPERATOR, OPERATOR_SUBTRACT},
                   {"*", TOKEN_OPERATOR, OPERATOR_MULTIPLY},
                   {"/", TOKEN_OPERATOR, OPERATOR_DIVIDE},
                   {"(", TOKEN_OPEN, OPERATOR_NONE},
                   {")", TOKEN_CLOSE, OPERATOR_NONE},
                   {",", TOKEN_COMMA, OPERATOR_NONE}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        if (slice_starts_with(rest, mistakes[i].text)) {
            lexer_expected(self, (slice_t){rest.data, strlen(mistakes[i].text)}, mistakes[i].expected);
            return;
        }
    }
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        if (slice_starts_with(rest, symbols[i].text)) {
            self->token.type = symbols[i].type;
            self->token.operator_type = symbols[i].operator_type;
            self->token.source.size = strlen(symbols[i].text);
            return;
        }
    }
    uint32_t code_point;
    self->token.type = TOKEN_STRAY;
    self->token.source.size = utf8_decode(rest, &code_point);
}

void lexer_next(lexer_t *self)
{
    if (self->err != ZJMS_OK)
        return;
    self->previous_end = self->token.source.data + self->token.source.size;
    slice_t rest = {self->previous_end, (size_t)(end_of(self) - self->previous_end)};
    while (slice_has_at(rest, 0, " \t\f\r\n"))
        rest = slice_after(rest, 1);
    self->token = (token_t){.type = TOKEN_END, .source = {rest.data, identifier_size(rest)}};
    if (self->token.source.size > 0)
        read_word(&self->token);
    else if (slice_has_at(rest, 0, "'"))
        read_string(self, rest);
    else if (slice_has_at(rest, slice_has_at(rest, 0, "."), "0123456789"))
        read_number(self, rest);
    else if (rest.size > 0)
        read_symbol(self, rest);
}

void lexer_init(lexer_t *self, slice_t text, char *strings)
{
    *self = (lexer_t){.text = text, .token.source.data = text.data, .previous_end = text.data};
    self->strings = strings;
    for (size_t at = 0, size = 1; at < text.size && size > 0; at += size) {
        uint32_t code_point;
        size = utf8_decode(slice_after(text, at), &code_point);
        if (size == 0)
            lexer_fail(self, text.data + at, "expected UTF-8");
    }
    lexer_next(self);
}
