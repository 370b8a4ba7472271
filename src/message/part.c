#include "message/part.h"

#include <czmq.h>

#include "base/error.h"
#include "base/numbers.h"
#include "message/pairs.h"
#include "message/value.h"

enum { LEAST_CAPACITY = 128 };

struct loans {
    zhashx_t *spellings; /* of the numbers that were read as strings; each is its own key */
    char mirror[];       /* a copy of the part plus a NUL, filled in only where a getter returned a value */
};

void part_end_loans(part_t *self)
{
    if (self->loans && self->loans->spellings)
        zhashx_destroy(&self->loans->spellings);
    free(self->loans);
    self->loans = NULL;
}

void part_clear(part_t *self)
{
    part_changed(self);
    if (self->index)
        pairs_drop_index(self);
    if (self->on_heap)
        free(self->data);
    *self = (part_t){0};
}

zjms_err_t part_assign(part_t *self, slice_t content)
{
    if (!content.data) {
        part_clear(self);
        return ZJMS_OK;
    }
    if (content.size > PART_MAX_SIZE)
        return part_too_large();
    if (content.size < self->capacity) {
        memmove(self->data, content.data, content.size);
        part_changed(self);
    } else {
        char *data = malloc(content.size + 1);
        if (!data)
            return error_no_memory();
        memcpy(data, content.data, content.size);
        part_clear(self);
        *self = (part_t){.data = data, .capacity = (uint32_t)content.size + 1, .on_heap = true};
    }
    self->size = (uint32_t)content.size;
    self->data[content.size] = '\0';
    return ZJMS_OK;
}

zjms_err_t part_copy(const part_t *self, part_t *copy)
{
    if (self->capacity == 0) {
        *copy = (part_t){.data = self->data, .size = self->size};
    } else {
        zjms_err_t err = part_assign(copy, part_slice(self));
        if (err != ZJMS_OK)
            return err;
    }
    copy->count = self->count;
    copy->name_bits = self->name_bits;
    copy->read_only = self->read_only;
    return ZJMS_OK;
}

static zjms_err_t grow(part_t *self, size_t size)
{
    size_t capacity = MIN(MAX(MAX(size, (size_t)self->size * 2), LEAST_CAPACITY), PART_MAX_SIZE);
    char *data = realloc(self->on_heap ? self->data : NULL, capacity);
    if (!data)
        return error_no_memory();
    if (!self->on_heap && self->data)
        memcpy(data, self->data, self->size);
    self->data = data;
    self->capacity = (uint32_t)capacity;
    self->on_heap = true;
    return ZJMS_OK;
}

zjms_err_t part_splice(part_t *self, size_t offset, size_t old_size, size_t new_size)
{
    if (new_size > PART_MAX_SIZE || self->size - old_size + new_size > PART_MAX_SIZE)
        return part_too_large();
    size_t size = self->size - old_size + new_size;
    if (size > self->capacity || !self->data) {
        zjms_err_t err = grow(self, size);
        if (err != ZJMS_OK)
            return err;
    }
    size_t tail = self->size - offset - old_size;
    if (tail > 0 && old_size != new_size)
        memmove(self->data + offset + new_size, self->data + offset + old_size, tail);
    self->size = (uint32_t)size;
    return ZJMS_OK;
}

char *part_lend_space(part_t *self, size_t offset)
{
    if (!self->loans) {
        self->loans = malloc(sizeof *self->loans + self->size + 1);
        if (!self->loans)
            return NULL;
        self->loans->spellings = NULL;
    }
    return self->loans->mirror + offset;
}

static void free_spelling(void **spelling)
{
    free(*spelling);
}

/* Keeping each spelling once bounds the memory of a message that is read over and over. */
static zjms_err_t lend_spelling(part_t *self, zjms_value_t *value)
{
    if (!part_lend_space(self, 0))
        return error_no_memory();
    if (!self->loans->spellings) {
        self->loans->spellings = zhashx_new();
        zhashx_set_destructor(self->loans->spellings, free_spelling);
    }
    char *kept = zhashx_lookup(self->loans->spellings, value->data);
    if (!kept) {
        kept = calloc(1, ZJMS_VALUE_TEXT_SIZE);
        if (!kept)
            return error_no_memory();
        memcpy(kept, value->data, value->size);
        zhashx_insert(self->loans->spellings, kept, kept);
    }
    value->data = kept;
    return ZJMS_OK;
}

/* Byte arrays are copied too, so that a setter can be given them while the part moves. */
static zjms_err_t lend_content(part_t *self, zjms_value_t *value)
{
    if (value->type == ZJMS_STRING && !value_is_utf8(value))
        return error_set(ZJMS_EFORMAT, "the sender put bytes that are not UTF-8 in a string of this message");
    char *space = part_lend_space(self, (size_t)((const char *)value->data - self->data));
    if (!space)
        return error_no_memory();
    memcpy(space, value->data, value->size);
    space[value->size] = '\0';
    value->data = space;
    return ZJMS_OK;
}

zjms_err_t part_lend(part_t *self, zjms_value_t value, zjms_type_t type, zjms_value_t *result)
{
    char spelling[ZJMS_VALUE_TEXT_SIZE];
    zjms_err_t err = zjms_value_convert(value, type, spelling, result);
    if (err == ZJMS_OK && value_has_data(result))
        err = value_has_data(&value) ? lend_content(self, result) : lend_spelling(self, result);
    if (err != ZJMS_OK)
        *result = zjms_null();
    return err;
}

zjms_err_t part_lend_text(part_t *self, zjms_value_t *result)
{
    /* A text that was set here is checked and terminated already; so is one that was lent before. */
    if (self->capacity == 0 && !self->loans)
        return part_lend(self, zjms_string_n(self->data, self->size), ZJMS_STRING, result);
    *result = zjms_string_n(self->loans ? self->loans->mirror : self->data, self->size);
    return ZJMS_OK;
}
