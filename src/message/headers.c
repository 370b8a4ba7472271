/* The headers that are strings or destinations. Those that are numbers are in delivery.c. */
#include "message/state.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "message/destination.h"
#include "message/id.h"
#include "message/value.h"

/* The header values that getters return. Each is built on first use and freed when the header changes. */
struct header_cache {
    char *id;
    zjms_destination_t *destination;
    zjms_destination_t *reply_to;
    char *texts[HEADER_TYPE + 1]; /* by key */
    buffer_t encoded;             /* see `headers_changed` */
};

static zjms_err_t need_cache(zjms_message_t *self)
{
    if (!self->cache)
        self->cache = calloc(1, sizeof *self->cache);
    return self->cache ? ZJMS_OK : error_no_memory();
}

void headers_free(zjms_message_t *self)
{
    struct header_cache *cache = self->cache;
    free(cache->id);
    zjms_destination_destroy(&cache->destination);
    zjms_destination_destroy(&cache->reply_to);
    for (size_t i = 0; i < COUNT_OF(cache->texts); i++)
        free(cache->texts[i]);
    buffer_free(&cache->encoded);
    free(cache);
    self->cache = NULL;
}

/* Replace a cached text with a copy, which may be of itself. */
static zjms_err_t keep_text(char **kept, slice_t text)
{
    char *copy = NULL;
    if (text.data) {
        copy = malloc(text.size + 1);
        if (!copy)
            return error_no_memory();
        memcpy(copy, text.data, text.size);
        copy[text.size] = '\0';
    }
    free(*kept);
    *kept = copy;
    return ZJMS_OK;
}

static zjms_err_t change_destination(zjms_message_t *self, slice_t name)
{
    zjms_destination_t *handle = NULL;
    if (name.size > sizeof self->short_destination) {
        zjms_err_t err = need_cache(self);
        if (err != ZJMS_OK || (err = destination_new(name, &handle)) != ZJMS_OK)
            return err;
        name = destination_slice(handle);
    } else if (name.data) {
        name.data = memmove(self->short_destination, name.data, name.size);
    }
    self->envelope.destination = name;
    if (self->cache) {
        zjms_destination_destroy(&self->cache->destination);
        self->cache->destination = handle;
    }
    return ZJMS_OK;
}

/* Setting the same name changes nothing, so a message can be sent to the destination that its own getter returned. */
static inline zjms_err_t set_destination(zjms_message_t *self, slice_t name)
{
    return slice_equals(self->envelope.destination, name) ? ZJMS_OK : change_destination(self, name);
}

zjms_err_t message_set_envelope(zjms_message_t *self, const envelope_t *envelope, int64_t expires_ms, int64_t due_ms)
{
    zjms_err_t err = set_destination(self, envelope->destination);
    if (err != ZJMS_OK)
        return err;
    slice_t destination = self->envelope.destination;
    self->envelope = *envelope;
    self->envelope.destination = destination;
    self->expires_ms = expires_ms;
    self->due_ms = due_ms;
    self->has_id = true;
    return self->cache ? keep_text(&self->cache->id, (slice_t){0}) : ZJMS_OK;
}

slice_t headers_encoded(const zjms_message_t *self)
{
    if (self->headers_changed)
        return (slice_t){self->cache->encoded.data, self->cache->encoded.size};
    return self->arrival ? self->arrival->encoded.headers : (slice_t){0};
}

zjms_err_t headers_copy(const zjms_message_t *self, zjms_message_t *copy)
{
    copy->envelope.destination = (slice_t){0};
    zjms_err_t err = message_set_envelope(copy, &self->envelope, self->expires_ms, self->due_ms);
    copy->has_id = self->has_id;
    copy->redelivered = self->redelivered;
    if (err != ZJMS_OK || !self->cache || (err = need_cache(copy)) != ZJMS_OK)
        return err;
    copy->headers_changed = self->headers_changed;
    buffer_append(&copy->cache->encoded, self->cache->encoded.data, self->cache->encoded.size);
    return copy->cache->encoded.failed ? error_no_memory() : keep_text(&copy->cache->id, slice_of(self->cache->id));
}

static scan_token_t find_header(const zjms_message_t *self, header_key_t key)
{
    return encoded_message_header(&(encoded_message_t){.headers = headers_encoded(self)}, key);
}

/* Encode the three headers anew, with `value` for `key`. */
static zjms_err_t set_header(zjms_message_t *self, header_key_t key, zjms_value_t value)
{
    if (value.size > PART_MAX_SIZE)
        return error_set(ZJMS_ETOOLARGE, "a message's header must be smaller than 2 GiB");
    zjms_err_t err = value_check(&value);
    if (err != ZJMS_OK || (err = need_cache(self)) != ZJMS_OK)
        return err;
    scan_token_t headers[HEADER_REPLY_TO + 1];
    size_t count = 0;
    for (header_key_t each = HEADER_CORRELATION_ID; each <= HEADER_REPLY_TO; each++) {
        headers[each] = find_header(self, each);
        if (each == key)
            headers[each] =
                (scan_token_t){.type = value.type == ZJMS_BYTES ? SCAN_BIN : SCAN_STR, .bytes = value_slice(&value)};
        count += headers[each].bytes.data != NULL;
    }
    buffer_t encoded = {0};
    if (count > 0)
        pack_map(&encoded, count);
    for (header_key_t each = HEADER_CORRELATION_ID; each <= HEADER_REPLY_TO; each++) {
        slice_t bytes = headers[each].bytes;
        if (!bytes.data)
            continue;
        pack_uint(&encoded, each);
        if (headers[each].type == SCAN_BIN)
            pack_bin(&encoded, bytes.data, bytes.size);
        else
            pack_str(&encoded, bytes);
    }
    if (encoded.failed) {
        buffer_free(&encoded);
        return error_no_memory();
    }
    buffer_free(&self->cache->encoded);
    self->cache->encoded = encoded;
    self->headers_changed = true;
    if (key != HEADER_REPLY_TO)
        return keep_text(&self->cache->texts[key], (slice_t){0});
    zjms_destination_destroy(&self->cache->reply_to);
    return ZJMS_OK;
}

static zjms_err_t lend_header(zjms_message_t *self, header_key_t key, slice_t bytes, const char **lent)
{
    *lent = NULL;
    if (!bytes.data)
        return ZJMS_OK;
    zjms_err_t err = need_cache(self);
    if (err == ZJMS_OK && !self->cache->texts[key])
        err = keep_text(&self->cache->texts[key], bytes);
    if (err == ZJMS_OK)
        *lent = self->cache->texts[key];
    return err;
}

static zjms_err_t lend_string_header(zjms_message_t *self, header_key_t key, const char **lent)
{
    *lent = NULL;
    scan_token_t header = find_header(self, key);
    if (header.type == SCAN_BIN)
        return error_set(ZJMS_EFORMAT, "the correlation id is a byte array: use zjms_message_get_correlation_id_bytes");
    if (!utf8_is_valid(header.bytes))
        return error_set(ZJMS_EFORMAT, "the sender put bytes that are not UTF-8 in a header of this message");
    return lend_header(self, key, header.bytes, lent);
}

static zjms_err_t lend_destination(zjms_message_t *self, bool is_reply_to, const zjms_destination_t **lent)
{
    *lent = NULL;
    slice_t name = is_reply_to ? find_header(self, HEADER_REPLY_TO).bytes : self->envelope.destination;
    if (!name.data)
        return ZJMS_OK;
    zjms_err_t err = need_cache(self);
    if (err != ZJMS_OK)
        return err;
    zjms_destination_t **handle = is_reply_to ? &self->cache->reply_to : &self->cache->destination;
    if (!*handle)
        err = destination_new(name, handle);
    *lent = *handle;
    return err;
}

zjms_err_t zjms_message_get_id(zjms_message_t *self, const char **id_p)
{
    if (!self || !id_p)
        return message_null_argument();
    zjms_err_t err = self->has_id ? need_cache(self) : ZJMS_OK;
    if (err == ZJMS_OK && self->has_id && !self->cache->id) {
        char text[MESSAGE_ID_SIZE];
        err = keep_text(&self->cache->id, message_id_format(text, self->envelope.origin, self->envelope.sequence));
    }
    *id_p = self->cache ? self->cache->id : NULL;
    return err;
}

zjms_err_t zjms_message_set_id(zjms_message_t *self, const char *id)
{
    if (!self)
        return message_null_argument();
    zjms_value_t value = zjms_string(id);
    zjms_err_t err = value_check(&value);
    if (err == ZJMS_OK)
        err = need_cache(self);
    if (err == ZJMS_OK)
        err = keep_text(&self->cache->id, value_slice(&value));
    if (err == ZJMS_OK)
        self->has_id = false;
    return err;
}

zjms_err_t zjms_message_get_destination(zjms_message_t *self, const zjms_destination_t **destination_p)
{
    return self && destination_p ? lend_destination(self, false, destination_p) : message_null_argument();
}

zjms_err_t zjms_message_set_destination(zjms_message_t *self, const zjms_destination_t *destination)
{
    return self ? set_destination(self, destination_slice(destination)) : message_null_argument();
}

zjms_err_t zjms_message_get_reply_to(zjms_message_t *self, const zjms_destination_t **destination_p)
{
    return self && destination_p ? lend_destination(self, true, destination_p) : message_null_argument();
}

zjms_err_t zjms_message_set_reply_to(zjms_message_t *self, const zjms_destination_t *destination)
{
    zjms_value_t name = value_of_slice(ZJMS_STRING, destination_slice(destination));
    return self ? set_header(self, HEADER_REPLY_TO, name) : message_null_argument();
}

zjms_err_t zjms_message_get_correlation_id(zjms_message_t *self, const char **id_p)
{
    return self && id_p ? lend_string_header(self, HEADER_CORRELATION_ID, id_p) : message_null_argument();
}

zjms_err_t zjms_message_set_correlation_id(zjms_message_t *self, const char *id)
{
    return self ? set_header(self, HEADER_CORRELATION_ID, zjms_string(id)) : message_null_argument();
}

zjms_err_t zjms_message_get_correlation_id_bytes(zjms_message_t *self, const void **data_p, size_t *size_p)
{
    if (!self || !data_p || !size_p)
        return message_null_argument();
    slice_t bytes = find_header(self, HEADER_CORRELATION_ID).bytes;
    const char *lent;
    zjms_err_t err = lend_header(self, HEADER_CORRELATION_ID, bytes, &lent);
    *data_p = lent;
    *size_p = lent ? bytes.size : 0;
    return err;
}

zjms_err_t zjms_message_set_correlation_id_bytes(zjms_message_t *self, const void *data, size_t size)
{
    return self ? set_header(self, HEADER_CORRELATION_ID, zjms_bytes(data, size)) : message_null_argument();
}

zjms_err_t zjms_message_get_type(zjms_message_t *self, const char **type_p)
{
    return self && type_p ? lend_string_header(self, HEADER_TYPE, type_p) : message_null_argument();
}

zjms_err_t zjms_message_set_type(zjms_message_t *self, const char *type)
{
    return self ? set_header(self, HEADER_TYPE, zjms_string(type)) : message_null_argument();
}
