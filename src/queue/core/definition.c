#include "queue/core/definition.h"

#include "base/utf8.h"
#include "selector/selector.h"

enum { SUBSCRIPTION_NAME_LIMIT = 1024, USUAL_WAIT_MS = 5000, QUOTED_SIZE = 120 };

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
        self->intent = unknown_fields > 0 ? (intent_t)scan_uint_up_to(fields, INTENT_RESUME) : INTENT_REPLACE;
        self->wait_ms = unknown_fields > 1 ? scan_int(fields) : USUAL_WAIT_MS;
        self->user = unknown_fields > 2 ? text_copy(scan_str_or_nil(fields)) : NULL;
        scan_skip(fields, unknown_fields - MIN(unknown_fields, 3));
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
    pack_array(out, 6);
    pack_text(out, self->key.name);
    pack_uint(out, self->kind);
    pack_bool(out, self->no_local);
    pack_uint(out, self->intent);
    pack_int(out, self->wait_ms);
    pack_text(out, self->user);
}

void definition_free(definition_t *self)
{
    free(self->destination);
    free(self->selector);
    free(self->key.name);
    free(self->key.client_id);
    free(self->user);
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
    announcement->user = definition->user;
}

static bool selectors_are_same(const char *a, const char *b)
{
    selector_t *first = NULL, *second = NULL;
    bool is_same = text_equals(a, b);
    /* Out of memory, abort: wrongly calling the selectors different could discard the subscription's messages. */
    if (!is_same && selector_compile(slice_of(a), &first) == ZJMS_OK &&
        selector_compile(slice_of(b), &second) == ZJMS_OK && selector_compare(first, second, &is_same) != ZJMS_OK)
        abort();
    selector_destroy(&first);
    selector_destroy(&second);
    return is_same;
}

bool definition_is_same(const definition_t *a, const definition_t *b)
{
    return a->kind == b->kind && a->no_local == b->no_local && text_equals(a->destination, b->destination) &&
           selectors_are_same(a->selector, b->selector);
}

static void quote(const char *text, buffer_t *out)
{
    size_t size = text ? strnlen(text, QUOTED_SIZE) : 0;
    while (size > 0 && (text[size] & 0xc0) == 0x80)
        size--;
    if (text)
        buffer_printf(out, "\"%.*s%s\"", (int)size, text, text[size] ? "..." : "");
    else
        buffer_printf(out, "none");
}

void definition_explain_difference(const definition_t *existing, const definition_t *wanted, buffer_t *out)
{
    const struct {
        bool is_same;
        const char *what, *is, *is_not;
    } parts[] = {
        {existing->kind == wanted->kind, "kind", existing->kind == SUBSCRIPTION_DURABLE ? "unshared" : "shared",
         wanted->kind == SUBSCRIPTION_DURABLE ? "unshared" : "shared"},
        {text_equals(existing->destination, wanted->destination), "topic", existing->destination, wanted->destination},
        {existing->no_local == wanted->no_local, "no-local", existing->no_local ? "on" : "off",
         wanted->no_local ? "on" : "off"},
        {selectors_are_same(existing->selector, wanted->selector), "selector", existing->selector, wanted->selector},
    };
    const char *joint = "";
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (parts[i].is_same)
            continue;
        buffer_printf(out, "%sits %s is ", joint, parts[i].what);
        quote(parts[i].is, out);
        buffer_printf(out, ", not ");
        quote(parts[i].is_not, out);
        joint = ", and ";
    }
}

bool subscription_keys_equal(const subscription_key_t *a, const subscription_key_t *b)
{
    return a->is_durable == b->is_durable && text_equals(a->name, b->name) && text_equals(a->client_id, b->client_id);
}
