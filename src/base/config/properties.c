#include "base/config/properties.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/config/path.h"
#include "base/numbers.h"
#include "base/utf8.h"

typedef struct {
    slice_t rest;
    unsigned lines_read;
    const char *origin;
    char place[ERROR_DETAIL_SIZE / 2];
    buffer_t entry; /* its lines joined, with the escapes still in it */
    buffer_t key;
    buffer_t value;
} reader_t;

/* The size of the blank that `text` starts with, or 0. Besides Java's there are the invisible ones that get pasted. */
static size_t blank_size(slice_t text)
{
    static const char *const blanks[] = {" ", "\t", "\f", "\u00a0", "\u200b", "\ufeff"};
    for (size_t i = 0; i < COUNT_OF(blanks); i++)
        if (text.size >= strlen(blanks[i]) && memcmp(text.data, blanks[i], strlen(blanks[i])) == 0)
            return strlen(blanks[i]);
    return 0;
}

static slice_t skip_blanks(slice_t text)
{
    for (size_t size; (size = blank_size(text)) > 0;)
        text = slice_after(text, size);
    return text;
}

static slice_t trim_end(slice_t text)
{
    while (text.size > 0 && blank_size(slice_after(text, text.size - 1)) > 0)
        text.size--;
    return text;
}

slice_t properties_trim(slice_t text)
{
    text = skip_blanks(text);
    size_t size = 0;
    for (slice_t rest = text; rest.size > 0; rest = skip_blanks(slice_after(rest, 1)))
        size = (size_t)(rest.data + 1 - text.data);
    return (slice_t){text.data, size};
}

static bool ends_in_escape(slice_t text)
{
    size_t count = 0;
    while (count < text.size && text.data[text.size - 1 - count] == '\\')
        count++;
    return count % 2 == 1;
}

static slice_t next_line(reader_t *self)
{
    slice_t line = {self->rest.data, 0};
    while (line.size < self->rest.size && line.data[line.size] != '\n' && line.data[line.size] != '\r')
        line.size++;
    self->rest = slice_after(self->rest, line.size);
    if (self->rest.size > 0)
        self->rest = slice_after(self->rest, slice_starts_with(self->rest, "\r\n") ? 2 : 1);
    self->lines_read++;
    return line;
}

static bool next_line_is_indented(const reader_t *self)
{
    reader_t ahead = {.rest = self->rest};
    slice_t line = next_line(&ahead);
    return skip_blanks(line).size > 0 && blank_size(line) > 0;
}

/* Gather the next entry's lines. `entry` stays empty after a blank line or a comment. */
static zjms_err_t join_lines(reader_t *self)
{
    buffer_clear(&self->entry);
    snprintf(self->place, sizeof self->place, "%.350s, line %u: ", self->origin, self->lines_read + 1);
    slice_t line = skip_blanks(next_line(self));
    if (slice_starts_with(line, "#") || slice_starts_with(line, "!"))
        return ZJMS_OK;
    for (; ends_in_escape(line); line = skip_blanks(next_line(self)))
        buffer_append(&self->entry, line.data, line.size - 1);
    buffer_append(&self->entry, line.data, line.size);
    if (self->entry.failed)
        return error_no_memory();
    if (ends_in_escape(trim_end(line)) && next_line_is_indented(self))
        return error_set(ZJMS_ECONFIG, "a space follows the last backslash: remove it to continue the line, or write "
                                       "\\u0020 to end the value with a space");
    return ZJMS_OK;
}

/* Take a \uXXXX from the start of `text`. */
static bool take_code_unit(slice_t *text, uint32_t *unit)
{
    char digits[5] = "";
    if (text->size < 6 || memcmp(text->data, "\\u", 2) != 0)
        return false;
    memcpy(digits, text->data + 2, 4);
    if (strspn(digits, "0123456789abcdefABCDEF") != 4)
        return false;
    *unit = (uint32_t)strtoul(digits, NULL, 16);
    *text = slice_after(*text, 6);
    return true;
}

static zjms_err_t take_code_point(slice_t *text, buffer_t *out)
{
    uint32_t point, low;
    if (!take_code_unit(text, &point))
        return error_set(ZJMS_ECONFIG, "\\u needs four hexadecimal digits; write \\\\ for a backslash");
    if ((point & 0xfc00) == 0xd800 && take_code_unit(text, &low) && (low & 0xfc00) == 0xdc00)
        point = 0x10000 + ((point & 0x3ff) << 10 | (low & 0x3ff));
    else if (utf8_is_surrogate(point))
        return error_set(ZJMS_ECONFIG, "\\u%04X is only half of a surrogate pair", point);
    if (point == 0)
        return error_set(ZJMS_ECONFIG, "\\u0000 is not allowed");
    char bytes[UTF8_MAX_SIZE];
    buffer_append(out, bytes, utf8_encode(point, bytes));
    return ZJMS_OK;
}

static char unescape(char c)
{
    return (char)(c == 't' ? '\t' : c == 'n' ? '\n' : c == 'r' ? '\r' : c == 'f' ? '\f' : c);
}

/* Unescape a key or a value, and end `out` with a NUL. */
static zjms_err_t take_text(slice_t *text, bool is_key, buffer_t *out)
{
    buffer_clear(out);
    size_t wanted = 0;
    zjms_err_t err = ZJMS_OK;
    while (text->size > 0 && err == ZJMS_OK) {
        size_t blank = blank_size(*text);
        if (is_key && (blank > 0 || *text->data == '=' || *text->data == ':'))
            break;
        if (blank > 0) {
            buffer_append(out, text->data, blank);
            *text = slice_after(*text, blank);
            continue;
        }
        bool escaped = *text->data == '\\' && text->size > 1;
        if (escaped && text->data[1] == 'u') {
            err = take_code_point(text, out);
            wanted = out->size;
            continue;
        }
        char c = (char)(escaped ? unescape(text->data[1]) : *text->data);
        buffer_append(out, &c, 1);
        *text = slice_after(*text, escaped ? 2 : 1);
        wanted = out->size;
    }
    out->size = wanted;
    buffer_append(out, "", 1);
    return out->failed ? error_no_memory() : err;
}

static zjms_err_t read_entry(reader_t *self, properties_fn *accept, void *user)
{
    zjms_err_t line_err = join_lines(self);
    slice_t text = buffer_slice(&self->entry);
    if (line_err == ZJMS_ENOMEM || text.size == 0)
        return line_err;
    if (memchr(text.data, '\0', text.size))
        return error_set(ZJMS_ECONFIG, "there is a NUL byte; save the file as UTF-8 text");
    zjms_err_t key_err = take_text(&text, true, &self->key);
    text = skip_blanks(text);
    if (text.size > 0 && (*text.data == '=' || *text.data == ':'))
        text = skip_blanks(slice_after(text, 1));
    properties_entry_t entry = {.key = self->key.data, .written = properties_trim(text), .place = self->place};
    zjms_err_t value_err = take_text(&text, false, &self->value);
    if (key_err == ZJMS_ENOMEM || value_err == ZJMS_ENOMEM)
        return error_no_memory();
    entry.value = self->value.data;
    failure_t mistake;
    if (line_err != ZJMS_OK || key_err != ZJMS_OK || value_err != ZJMS_OK) {
        error_save(&mistake, ZJMS_ECONFIG);
        entry.mistake = mistake.detail;
    }
    return accept(user, &entry);
}

static zjms_err_t convert(slice_t bytes, const char *encoding, const char *origin, buffer_t *out)
{
    if (!buffer_reserve(out, 2 * bytes.size))
        return error_no_memory();
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return error_set(ZJMS_ECONFIG, "%s is in %s, which this system cannot read; save it as UTF-8", origin,
                         encoding);
    char *from = (char *)bytes.data, *to = out->data;
    size_t room = out->capacity;
    size_t result = iconv(converter, &from, &bytes.size, &to, &room);
    iconv_close(converter);
    out->size = out->capacity - room;
    if (result == (size_t)-1)
        return error_set(ZJMS_ECONFIG, "%s is not valid %s; save it as UTF-8", origin, encoding);
    return ZJMS_OK;
}

zjms_err_t properties_parse(slice_t bytes, const char *origin, properties_fn *accept, void *user)
{
    if (slice_starts_with(bytes, "\xef\xbb\xbf"))
        bytes = slice_after(bytes, 3);
    /* As in Java's resource bundles, what is not UTF-8 is Latin-1. */
    bool is_wide = slice_starts_with(bytes, "\xff\xfe") || slice_starts_with(bytes, "\xfe\xff");
    buffer_t converted = {0};
    zjms_err_t err = ZJMS_OK;
    if (!utf8_is_valid(bytes)) {
        err = convert(bytes, is_wide ? "UTF-16" : "ISO-8859-1", origin, &converted);
        bytes = buffer_slice(&converted);
    }
    reader_t reader = {.rest = bytes, .origin = origin};
    while (err == ZJMS_OK && reader.rest.size > 0)
        if ((err = read_entry(&reader, accept, user)) != ZJMS_OK)
            error_record(0, "%s%s", reader.place, zjms_error_detail());
    buffer_free(&reader.entry);
    buffer_free(&reader.key);
    buffer_free(&reader.value);
    buffer_free(&converted);
    return err;
}

/* Returns an errno. */
static int read_whole(const char *path, buffer_t *out)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return errno;
    int cause = 0;
    for (ssize_t count = 1; count != 0 && cause == 0;) {
        if (out->size > PROPERTIES_MAX_FILE_SIZE)
            cause = EFBIG;
        else if (!buffer_reserve(out, 4096))
            cause = ENOMEM;
        else if ((count = read(fd, out->data + out->size, out->capacity - out->size)) >= 0)
            out->size += (size_t)count;
        else if (errno != EINTR)
            cause = errno;
    }
    close(fd);
    return cause;
}

zjms_err_t properties_read(const char *path, bool optional, properties_fn *accept, void *user)
{
    buffer_t bytes = {0};
    int cause = read_whole(path, &bytes);
    zjms_err_t err = ZJMS_OK;
    if (cause == 0) {
        err = properties_parse(buffer_slice(&bytes), path, accept, user);
    } else if (cause == ENOENT && !optional && path_check(path) != ZJMS_OK) {
        err = ZJMS_ECONFIG;
    } else if (!optional || (cause != ENOENT && cause != ENOTDIR)) {
        err = error_from_errno(cause, "cannot read %s", path);
        err = err == ZJMS_EIO ? ZJMS_ECONFIG : err;
    }
    buffer_free(&bytes);
    return err;
}

zjms_err_t properties_check(const properties_entry_t *entry)
{
    slice_t text = entry->written;
    if (entry->mistake)
        return error_set(ZJMS_ECONFIG, "%s", entry->mistake);
    if (text.size >= 2 && slice_has_at(text, 0, "\"'") && text.data[text.size - 1] == text.data[0])
        return error_set(ZJMS_ECONFIG, "write %.100s without the quotes", entry->value);
    for (size_t at = 0; at < text.size; at++)
        if (text.data[at] == '#' && (at == 0 || slice_has_at(text, at - 1, " \t")))
            return error_set(ZJMS_ECONFIG,
                             "a comment needs a line of its own, but one follows the value in \"%.100s\"; write \\# "
                             "if it is part of the value",
                             entry->value);
    return ZJMS_OK;
}

zjms_err_t properties_visit(const char *const *entries, properties_fn *accept, void *user)
{
    for (; entries && entries[0]; entries += 2) {
        if (!entries[1])
            return error_set(ZJMS_EINVAL, "the key \"%.300s\" has no value", entries[0]);
        zjms_err_t err = accept(user, &(properties_entry_t){.key = entries[0], .value = entries[1], .place = ""});
        if (err != ZJMS_OK)
            return err;
    }
    return ZJMS_OK;
}

zjms_err_t properties_resolve_path(const char *file, const char *path, char **resolved_p)
{
    *resolved_p = NULL;
    if (path_check(path) != ZJMS_OK)
        return ZJMS_ECONFIG;
    buffer_t text = {0};
    const char *user_home = getenv("HOME");
    if (path[0] == '~' && path[1] == '/' && user_home && user_home[0] == '/') {
        buffer_printf(&text, "%s/", user_home);
        path += 2;
    } else if (path[0] != '/') {
        if (!file || file[0] != '/') {
            char *current = getcwd(NULL, 0);
            if (!current)
                return error_from_errno(errno, "cannot find the current directory, where %s starts", path);
            buffer_printf(&text, "%s/", current);
            free(current);
        }
        const char *slash = file ? strrchr(file, '/') : NULL;
        if (slash)
            buffer_append(&text, file, (size_t)(slash + 1 - file));
    }
    buffer_printf(&text, "%s", path);
    if (text.failed) {
        buffer_free(&text);
        return error_no_memory();
    }
    *resolved_p = text.data;
    return ZJMS_OK;
}
