#include "message/destination.h"

#include <stdlib.h>

struct zjms_destination {
    size_t size;
    char text[];
};

/* What "queue://NAME" has between its prefix and its name. */
#define SLASHES "//"

static zjms_err_t check(slice_t canonical)
{
    zjms_err_t err = name_check(canonical, true);
    if (err == ZJMS_OK && slice_starts_with(name_bare(canonical), SLASHES))
        return error_set(ZJMS_EDESTINATION, "a destination's name may not start with " SLASHES);
    return err;
}

static zjms_err_t join(const char *prefix, const char *name, char canonical[NAME_BUFFER_SIZE])
{
    if (!name)
        return error_set(ZJMS_EDESTINATION, "the destination's name is NULL");
    size_t size = strlen(name);
    if (NAME_PREFIX_SIZE + size >= NAME_BUFFER_SIZE)
        return error_set(ZJMS_ETOOLARGE, "the destination's name has %zu bytes; the limit is %d", size, NAME_MAX_SIZE);
    memcpy(canonical, prefix, NAME_PREFIX_SIZE);
    memcpy(canonical + NAME_PREFIX_SIZE, name, size + 1);
    return check((slice_t){canonical, NAME_PREFIX_SIZE + size});
}

/* IBM MQ's queue://MANAGER/NAME would otherwise pass for a name with a slash. Its managers are written in capitals. */
static zjms_err_t check_no_manager(const char *text)
{
    if (!slice_starts_with(slice_of(text), NAME_QUEUE SLASHES))
        return ZJMS_OK;
    const char *name = text + strlen(NAME_QUEUE SLASHES);
    const char *end = name + strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._");
    if (end == name || *end != '/')
        return ZJMS_OK;
    return error_set(ZJMS_EDESTINATION,
                     "in IBM MQ, %.200s names a queue manager, and zjms has none; write queue:%.200s, or queue:%.200s "
                     "if all of that is the name",
                     text, end + 1, name);
}

zjms_err_t destination_parse(const char *text, char canonical[NAME_BUFFER_SIZE])
{
    canonical[0] = '\0';
    slice_t given = slice_of(text);
    if (!name_is_queue(given) && !name_is_topic(given))
        return error_set(ZJMS_EDESTINATION, "a destination is written queue:NAME or topic:NAME");
    if (check_no_manager(text) != ZJMS_OK)
        return ZJMS_EDESTINATION;
    slice_t name = name_bare(given);
    return join(text, name.data + (slice_starts_with(name, SLASHES) ? strlen(SLASHES) : 0), canonical);
}

static zjms_err_t allocate(slice_t canonical, zjms_destination_t **self_p)
{
    zjms_destination_t *self = malloc(sizeof *self + canonical.size + 1);
    if (!self)
        return error_no_memory();
    self->size = canonical.size;
    memcpy(self->text, canonical.data, canonical.size);
    self->text[canonical.size] = '\0';
    *self_p = self;
    return ZJMS_OK;
}

zjms_err_t destination_new(slice_t canonical, zjms_destination_t **self_p)
{
    *self_p = NULL;
    zjms_err_t err = check(canonical);
    return err != ZJMS_OK ? err : allocate(canonical, self_p);
}

/* If `prefix` is absent, the text must start with queue: or topic:. */
static zjms_err_t new_from_text(const char *prefix, const char *text, zjms_destination_t **self_p)
{
    if (!self_p)
        return error_set(ZJMS_EINVAL, "the pointer that should receive the destination is NULL");
    *self_p = NULL;
    char canonical[NAME_BUFFER_SIZE];
    zjms_err_t err = prefix ? join(prefix, text, canonical) : destination_parse(text, canonical);
    return err != ZJMS_OK ? err : allocate(slice_of(canonical), self_p);
}

zjms_err_t zjms_destination_new(const char *text, zjms_destination_t **self_p)
{
    return new_from_text(NULL, text, self_p);
}

zjms_err_t zjms_destination_new_queue(const char *name, zjms_destination_t **self_p)
{
    return new_from_text(NAME_QUEUE, name, self_p);
}

zjms_err_t zjms_destination_new_topic(const char *name, zjms_destination_t **self_p)
{
    return new_from_text(NAME_TOPIC, name, self_p);
}

zjms_err_t zjms_destination_copy(const zjms_destination_t *self, zjms_destination_t **copy_p)
{
    if (copy_p)
        *copy_p = NULL;
    if (!self || !copy_p)
        return error_set(ZJMS_EINVAL, "the destination, or the pointer that should receive its copy, is NULL");
    return allocate(destination_slice(self), copy_p);
}

void zjms_destination_destroy(zjms_destination_t **self_p)
{
    if (!self_p)
        return;
    free(*self_p);
    *self_p = NULL;
}

slice_t destination_slice(const zjms_destination_t *self)
{
    return self ? (slice_t){self->text, self->size} : (slice_t){0};
}

const char *zjms_destination_name(const zjms_destination_t *self)
{
    return self ? self->text + NAME_PREFIX_SIZE : NULL;
}

const char *zjms_destination_text(const zjms_destination_t *self)
{
    return self ? self->text : NULL;
}

bool zjms_destination_is_queue(const zjms_destination_t *self)
{
    return name_is_queue(destination_slice(self));
}

bool zjms_destination_is_topic(const zjms_destination_t *self)
{
    return name_is_topic(destination_slice(self));
}

bool zjms_destination_is_temporary(const zjms_destination_t *self)
{
    return name_is_temporary(destination_slice(self));
}

bool zjms_destination_equals(const zjms_destination_t *self, const zjms_destination_t *other)
{
    return slice_equals(destination_slice(self), destination_slice(other));
}
