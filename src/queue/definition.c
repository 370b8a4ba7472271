#include "queue/definition.h"

#include "base/utf8.h"
#include "selector/selector.h"

enum { SUBSCRIPTION_NAME_LIMIT = 1024 };

static zjms_err_t check_definition(const definition_t *self, slice_t destination, slice_t selector_text, slice_t name)
{
    zjms_err_t err = name_check(destination, true);
    if (err != ZJMS_OK)
        return err;
    if (name.data && (name.size == 0 || name.size > SUBSCRIPTION_NAME_LIMIT || !utf8_is_printable(name)))
        return error_set(ZJMS_EINVAL, "a subscription's name is 1 to %d bytes of UTF-8 with no control characters",
                         SUBSCRIPTION_NAME_LIMIT);
    if (name.data && self->kind == SUBSCRIPTION_DURABLE && !self->key.client_id)
        return error_set(ZJMS_ESTATE, "an unshared durable subscription needs a client id");
    if (name.data && self->key.is_durable && name_is_temporary(destination))
        return error_set(ZJMS_EDESTINATION, "a temporary topic cannot have a durable subscription");
    if (selector_text.size > 0 && memchr(selector_text.data, 0, selector_text.size))
        return error_set(ZJMS_ESELECTOR, "a selector cannot contain a NUL character");
    selector_t *selector;
    err = selector_compile(selector_text, &selector);
    selector_destroy(&selector);
    return err;
}

zjms_err_t definition_scan(scan_t *fields, const char *client_id, definition_t *self)
{
    slice_t destination = scan_str(fields);
    slice_t selector = scan_str_or_nil(fields);
    slice_t name = {0};
    *self = (definition_t){.destination = text_copy(destination),
                           .selector = selector.size > 0 ? text_copy(selector) : NULL};
    if (!scan_nil(fields)) {
        uint32_t unknown_fields = scan_fields(fields, 3);
        name = scan_str(fields);
        self->kind = (subscription_kind_t)scan_uint_up_to(fields, SUBSCRIPTION_SHARED_DURABLE);
        self->no_local = scan_bool(fields) && self->kind == SUBSCRIPTION_DURABLE;
        self->key =
            (subscription_key_t){text_copy(name), text_copy(slice_of(client_id)), self->kind != SUBSCRIPTION_SHARED};
        scan_skip(fields, unknown_fields);
    }
    return fields->failed ? error_malformed() : check_definition(self, destination, selector, name);
}

void definition_pack(buffer_t *out, const definition_t *self)
{
    pack_text(out, self->destination);
    pack_text(out, self->selector);
    if (!self->key.name) {
        pack_nil(out);
        return;
    }
    pack_array(out, 3);
    pack_text(out, self->key.name);
    pack_uint(out, self->kind);
    pack_bool(out, self->no_local);
}

void definition_free(definition_t *self)
{
    free(self->destination);
    free(self->selector);
    free(self->key.name);
    free(self->key.client_id);
    *self = (definition_t){0};
}

void definition_describe(const definition_t *definition, announcement_t *announcement)
{
    announcement->topic = definition->destination;
    announcement->selector = definition->selector;
    announcement->subscription_name = definition->key.name;
    announcement->client_id = definition->key.client_id;
    announcement->kind = definition->kind;
    announcement->no_local = definition->no_local;
}

bool definition_wants_same(const definition_t *a, const definition_t *b)
{
    return text_equals(a->destination, b->destination) && text_equals(a->selector, b->selector) &&
           a->no_local == b->no_local;
}

bool subscription_keys_equal(const subscription_key_t *a, const subscription_key_t *b)
{
    return a->is_durable == b->is_durable && text_equals(a->name, b->name) && text_equals(a->client_id, b->client_id);
}
