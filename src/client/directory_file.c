#include "client/directory_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/nearest.h"
#include "base/numbers.h"
#include "base/properties.h"
#include "message/destination.h"

typedef struct {
    const char *path;
    list_t *names;
} file_t;

zjms_err_t named_append(list_t *names, slice_t name, binding_t binding, zjms_binding_source_t source)
{
    named_t *named = calloc(1, sizeof *named + name.size + 1 + binding.target.size + 1);
    if (!named)
        return error_no_memory();
    named->kind = binding.kind;
    named->source = source;
    snprintf(named->name, name.size + 1, "%.*s", SLICE_ARGS(name));
    named->target = memcpy(named->name + name.size + 1, binding.target.data, binding.target.size);
    list_append(names, &named->link);
    return ZJMS_OK;
}

void named_free_all(list_t *names)
{
    LIST_EACH (named_t, named, names, link)
        free(named);
    list_init(names);
}

static zjms_err_t add(const file_t *file, const char *name, zjms_binding_kind_t kind, const char *target)
{
    zjms_err_t err = binding_check_name(slice_of(name), kind);
    if (err != ZJMS_OK)
        return err;
    return named_append(file->names, slice_of(name), (binding_t){kind, slice_of(target)}, ZJMS_BINDING_IN_FILE);
}

static zjms_err_t add_destination(const file_t *file, const char *name, const char *prefix, const char *physical)
{
    buffer_t text = {0};
    buffer_printf(&text, "%s%s", slice_starts_with(slice_of(physical), prefix) ? "" : prefix, physical);
    char canonical[NAME_BUFFER_SIZE];
    zjms_err_t err = text.failed ? error_no_memory() : destination_parse(text.data, canonical);
    buffer_free(&text);
    return err != ZJMS_OK ? err : add(file, name, ZJMS_BINDING_DESTINATION, canonical);
}

static zjms_err_t accept_queue(const file_t *file, const char *name, const char *value)
{
    if (name_is_topic(slice_of(value)))
        return error_set(ZJMS_ECONFIG, "the key says queue but the value says topic");
    return add_destination(file, name, NAME_QUEUE, value);
}

static zjms_err_t accept_topic(const file_t *file, const char *name, const char *value)
{
    if (name_is_queue(slice_of(value)))
        return error_set(ZJMS_ECONFIG, "the key says topic but the value says queue");
    return add_destination(file, name, NAME_TOPIC, value);
}

static zjms_err_t accept_destination(const file_t *file, const char *name, const char *value)
{
    if (strcasecmp(value, "queue") == 0)
        return add_destination(file, name, NAME_QUEUE, name);
    if (strcasecmp(value, "topic") == 0)
        return add_destination(file, name, NAME_TOPIC, name);
    if (name_is_queue(slice_of(value)) || name_is_topic(slice_of(value)))
        return add_destination(file, name, "", value);
    return error_set(ZJMS_ECONFIG, "\"%.100s\" is not one of queue, topic, queue:NAME and topic:NAME", value);
}

static zjms_err_t accept_factory(const file_t *file, const char *name, const char *value)
{
    char *path = NULL;
    zjms_err_t err = *value ? properties_resolve_path(file->path, value, &path) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = add(file, name, ZJMS_BINDING_FACTORY, path ? path : "");
    free(path);
    return err;
}

static const struct {
    const char *prefix;
    zjms_err_t (*accept)(const file_t *file, const char *name, const char *value);
} forms[] = {
    {"zjms.jndi.connectionFactory.", accept_factory},
    {"zjms.jndi.destination.", accept_destination},
    {"sljms.jndi.connectionFactory.", accept_factory},
    {"sljms.jndi.destination.", accept_destination},
    {"queue.", accept_queue},
    {"topic.", accept_topic},
};

/* Other providers' keys are ignored, but one that was meant for zjms must not vanish. */
static zjms_err_t check_foreign(const char *key)
{
    if (strncasecmp(key, "zjms.", 5) != 0 && strncasecmp(key, "sljms.jndi.", 11) != 0)
        return ZJMS_OK;
    nearest_t nearest = {.typed = {key, (size_t)(strrchr(key, '.') + 1 - key)}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strstr(forms[i].prefix, ".jndi."))
            nearest_offer(&nearest, slice_of(forms[i].prefix));
    return error_set(ZJMS_ECONFIG, "unknown key \"%.300s\"; the nearest valid form is \"%sNAME\"", key, nearest.best);
}

static zjms_err_t accept_entry(void *file, const char *key, const char *value)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t size = strlen(forms[i].prefix);
        if (strncasecmp(key, forms[i].prefix, size) != 0)
            continue;
        zjms_err_t err = properties_check_bare(value);
        if (err == ZJMS_OK)
            err = forms[i].accept(file, key + size, value);
        if (err == ZJMS_OK || err == ZJMS_ENOMEM)
            return err;
        return error_set(ZJMS_ECONFIG, "%.300s: %s", key, zjms_error_detail());
    }
    return check_foreign(key);
}

zjms_err_t directory_file_read(const char *path, list_t *names)
{
    return properties_read(path, false, accept_entry, &(file_t){path, names});
}

zjms_err_t directory_entries_read(const char *const *entries, list_t *names)
{
    return properties_visit(entries, accept_entry, &(file_t){NULL, names});
}
