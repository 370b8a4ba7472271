/* The bodies that are written and then read in order: bytes and streams. A read moves on only once it has succeeded. */
#include "base/numbers.h"
#include "message/codec.h"
#include "message/modified_utf8.h"
#include "message/state.h"
#include "message/value.h"

/* Of the size that precedes a string in a bytes body. */
enum { UTF_SIZE_BYTES = 2 };

/* The body kind that the message must have. If it has neither kind, the error says that it is not a bytes message. */
static zjms_body_kind_t sequential_kind(const zjms_message_t *self)
{
    return self->kind == ZJMS_BODY_STREAM ? ZJMS_BODY_STREAM : ZJMS_BODY_BYTES;
}

static zjms_err_t check_readable(const zjms_message_t *self, zjms_body_kind_t kind)
{
    zjms_err_t err = body_check_kind(self, kind);
    if (err == ZJMS_OK && !self->body.read_only)
        return error_set(ZJMS_ENOTREADABLE, "the body is write-only: call zjms_message_reset first");
    return err;
}

static zjms_err_t append(part_t *body, slice_t head, slice_t content)
{
    size_t end = body->size;
    /* zjms_message_get_bytes lends the body itself, which is about to move. */
    size_t own_offset = (uintptr_t)content.data - (uintptr_t)body->data;
    zjms_err_t err =
        content.size > PART_MAX_SIZE ? part_too_large() : part_splice(body, end, 0, head.size + content.size);
    if (err != ZJMS_OK)
        return err;
    memcpy(body->data + end, head.data, head.size);
    if (content.size > 0)
        memcpy(body->data + end + head.size, own_offset < end ? body->data + own_offset : content.data, content.size);
    return ZJMS_OK;
}

static zjms_err_t write_utf(part_t *body, slice_t text)
{
    size_t size = modified_utf8_encode(text, NULL);
    if (size > UINT16_MAX)
        return error_set(ZJMS_EFORMAT, "a string in a bytes body may take 65535 bytes, not %zu: write a byte array",
                         size);
    buffer_t converted = {0};
    if (!buffer_reserve(&converted, size))
        return error_no_memory();
    converted.size = modified_utf8_encode(text, converted.data);
    char head[UTF_SIZE_BYTES];
    big_endian_write(head, size, sizeof head);
    zjms_err_t err = append(body, (slice_t){head, sizeof head}, buffer_slice(&converted));
    buffer_free(&converted);
    return err;
}

static zjms_err_t write_untagged(part_t *body, const zjms_value_t *value)
{
    if (value->type == ZJMS_NULL)
        return error_set(ZJMS_ENULLVALUE, "a bytes body cannot hold a null");
    if (value->type == ZJMS_STRING)
        return write_utf(body, value_slice(value));
    char bits[sizeof(uint64_t)];
    big_endian_write(bits, value_bits(value), sizeof bits);
    size_t width = value_width(value->type);
    return append(body, (slice_t){bits + sizeof bits - width, width}, codec_content(value));
}

zjms_err_t zjms_message_write(zjms_message_t *self, zjms_value_t value)
{
    if (!self)
        return message_null_argument();
    zjms_err_t err = body_check_writable(self, sequential_kind(self));
    if (err != ZJMS_OK || (err = value_check(&value)) != ZJMS_OK)
        return err;
    if (self->kind == ZJMS_BODY_BYTES)
        return write_untagged(&self->body, &value);
    char head[CODEC_MAX_HEAD_SIZE];
    err = append(&self->body, (slice_t){head, codec_write_head(&value, head)}, codec_content(&value));
    self->body.count += err == ZJMS_OK;
    return err;
}

static slice_t unread(const zjms_message_t *self)
{
    return slice_after(part_slice(&self->body), self->read_offset);
}

static zjms_err_t check_left(const zjms_message_t *self, size_t size)
{
    size_t left = unread(self).size;
    return size <= left ? ZJMS_OK
                        : error_set(ZJMS_EEOF, "the value takes %zu bytes and the body has %zu left", size, left);
}

static zjms_err_t read_utf(zjms_message_t *self, zjms_value_t *value)
{
    zjms_err_t err = check_left(self, UTF_SIZE_BYTES);
    if (err != ZJMS_OK)
        return err;
    slice_t bytes = {unread(self).data + UTF_SIZE_BYTES, big_endian_read(unread(self).data, UTF_SIZE_BYTES)};
    if ((err = check_left(self, UTF_SIZE_BYTES + bytes.size)) != ZJMS_OK)
        return err;
    char *text = part_lend_space(&self->body, self->read_offset);
    size_t size;
    if (!text)
        return error_no_memory();
    if (!modified_utf8_decode(bytes, text, &size))
        return error_set(ZJMS_EFORMAT, "the next bytes of the body are not a string in modified UTF-8");
    text[size] = '\0';
    *value = zjms_string_n(text, size);
    self->read_offset += (uint32_t)(UTF_SIZE_BYTES + bytes.size);
    return ZJMS_OK;
}

static zjms_err_t read_untagged(zjms_message_t *self, zjms_type_t type, zjms_value_t *value)
{
    if (type == ZJMS_STRING)
        return read_utf(self, value);
    size_t width = value_width(type);
    if (width == 0)
        return error_set(ZJMS_EFORMAT,
                         "a bytes body cannot be read as type %s: name a type of fixed size or a string, "
                         "or use zjms_message_read_bytes",
                         zjms_type_name(type));
    zjms_err_t err = check_left(self, width);
    if (err != ZJMS_OK)
        return err;
    *value = value_from_bits(type, big_endian_read(unread(self).data, width));
    self->read_offset += (uint32_t)width;
    return ZJMS_OK;
}

/* Convert the stream's next field, lending the result only if asked to. */
static zjms_err_t read_field(zjms_message_t *self, zjms_type_t type, bool lend, zjms_value_t *value)
{
    if (self->field_state == FIELD_BEGUN)
        return error_set(ZJMS_EFORMAT, "a byte array is partly read: finish it with zjms_message_read_bytes");
    if (unread(self).size == 0)
        return error_set(ZJMS_EEOF, "the stream has no more fields");
    size_t offset = self->read_offset;
    zjms_value_t field = codec_unpack(part_slice(&self->body), &offset);
    zjms_err_t err = lend ? part_lend(&self->body, field, type, value) : zjms_value_convert(field, type, NULL, value);
    if (err == ZJMS_OK) {
        self->read_offset = (uint32_t)offset;
        self->field_state = FIELD_UNTOUCHED;
    }
    return err;
}

zjms_err_t zjms_message_read(zjms_message_t *self, zjms_type_t type, zjms_value_t *value_p)
{
    if (!self || !value_p)
        return message_null_argument();
    *value_p = zjms_null();
    zjms_err_t err = check_readable(self, sequential_kind(self));
    if (err != ZJMS_OK)
        return err;
    return self->kind == ZJMS_BODY_STREAM ? read_field(self, type, true, value_p) : read_untagged(self, type, value_p);
}

static uint32_t copy_out(slice_t bytes, void *buffer, size_t capacity)
{
    size_t count = MIN(bytes.size, capacity);
    if (count > 0)
        memcpy(buffer, bytes.data, count);
    return (uint32_t)count;
}

static zjms_err_t read_piece_of_field(zjms_message_t *self, void *buffer, size_t capacity, int64_t *count)
{
    if (self->field_state == FIELD_DRAINED) {
        self->field_state = FIELD_UNTOUCHED;
        return ZJMS_OK;
    }
    if (self->field_state == FIELD_UNTOUCHED) {
        zjms_value_t field;
        zjms_err_t err = read_field(self, ZJMS_BYTES, false, &field);
        if (err != ZJMS_OK || field.type == ZJMS_NULL)
            return err;
        self->field_left = (uint32_t)field.size;
    }
    uint32_t copied = copy_out((slice_t){unread(self).data - self->field_left, self->field_left}, buffer, capacity);
    self->field_left -= copied;
    self->field_state = self->field_left > 0 ? FIELD_BEGUN : copied == capacity ? FIELD_DRAINED : FIELD_UNTOUCHED;
    *count = copied;
    return ZJMS_OK;
}

zjms_err_t zjms_message_read_bytes(zjms_message_t *self, void *buffer, size_t capacity, int64_t *count_p)
{
    if (!self || (!buffer && capacity > 0) || !count_p)
        return message_null_argument();
    *count_p = -1;
    zjms_err_t err = check_readable(self, sequential_kind(self));
    if (err != ZJMS_OK)
        return err;
    if (self->kind == ZJMS_BODY_STREAM)
        return read_piece_of_field(self, buffer, capacity, count_p);
    if (unread(self).size > 0) {
        *count_p = copy_out(unread(self), buffer, capacity);
        self->read_offset += (uint32_t)*count_p;
    }
    return ZJMS_OK;
}

zjms_err_t zjms_message_get_body_length(const zjms_message_t *self, size_t *size_p)
{
    if (!self || !size_p)
        return message_null_argument();
    zjms_err_t err = check_readable(self, ZJMS_BODY_BYTES);
    *size_p = err == ZJMS_OK ? self->body.size : 0;
    return err;
}

zjms_err_t zjms_message_reset(zjms_message_t *self)
{
    if (!self)
        return message_null_argument();
    zjms_err_t err = body_check_kind(self, sequential_kind(self));
    if (err != ZJMS_OK)
        return err;
    self->body.read_only = true;
    self->read_offset = 0;
    self->field_state = FIELD_UNTOUCHED;
    return ZJMS_OK;
}
