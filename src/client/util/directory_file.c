#include "client/util/directory_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/config/properties.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "message/destination.h"

typedef struct {
    const char *path;
    directory_file_t *read;
} file_t;

zjms_err_t directory_entry_append(list_t *names, slice_t name, binding_t binding, zjms_binding_source_t source)
{
    directory_entry_t *entry = calloc(1, sizeof *entry + name.size + 1 + binding.target.size + 1);
    if (!entry)
        return error_no_memory();
    entry->kind = binding.kind;
    entry->source = source;
    snprintf(entry->name, name.size + 1, "%.*s", SLICE_ARGS(name));
    entry->target = memcpy(entry->name + name.size + 1, binding.target.data, binding.target.size);
    list_append(names, &entry->link);
    return ZJMS_OK;
}

void directory_entries_free(list_t *names)
{
    LIST_EACH (directory_entry_t, entry, names, link) {
        free(entry->client_id);
        free(entry);
    }
    list_init(names);
}

static const char *find_target(const list_t *list, const char *name)
{
    const char *target = NULL;
    LIST_EACH (const directory_entry_t, entry, list, link)
        if (strcmp(entry->name, name) == 0)
            target = entry->target;
    return target;
}

static void forget(list_t *list, const char *name)
{
    LIST_EACH (directory_entry_t, entry, list, link) {
        if (strcmp(entry->name, name) != 0)
            continue;
        list_remove(&entry->link);
        free(entry);
    }
}

static zjms_err_t note(list_t *list, slice_t name, slice_t text)
{
    return directory_entry_append(list, name, (binding_t){.target = text}, ZJMS_BINDING_IN_FILE);
}

static zjms_err_t add(const file_t *file, const char *name, zjms_binding_kind_t kind, const char *target)
{
    zjms_err_t err = binding_check_name(slice_of(name), kind);
    if (err != ZJMS_OK)
        return err;
    forget(&file->read->mistakes, name);
    return directory_entry_append(&file->read->names, slice_of(name), (binding_t){kind, slice_of(target)},
                                  ZJMS_BINDING_IN_FILE);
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

/*
 * Take only the client id from another provider's URL. It matters because it is part of a durable subscription's
 * identity.
 */
static zjms_err_t accept_url(const file_t *file, const char *name, const char *url)
{
    static const char *const options[] = {"clientID=", "jms.clientID="};
    for (const char *at = url; (at = strpbrk(at, "?&;")); at++)
        for (size_t i = 0; i < COUNT_OF(options); i++) {
            if (strncasecmp(at + 1, options[i], strlen(options[i])) != 0)
                continue;
            const char *id = at + 1 + strlen(options[i]);
            return note(&file->read->client_ids, slice_of(name), (slice_t){id, strcspn(id, "&;)")});
        }
    return ZJMS_OK;
}

/* Artemis and Qpid give a URL, or a variable that holds one. */
static zjms_err_t accept_foreign_factory(const file_t *file, const char *name, const char *value)
{
    if (!strstr(value, "://") && !strstr(value, "${"))
        return accept_factory(file, name, value);
    zjms_err_t err = accept_factory(file, name, "");
    return err != ZJMS_OK ? err : accept_url(file, name, value);
}

static zjms_err_t accept_factory_names(const file_t *file, const char *list)
{
    char *names = strdup(list), *rest = names;
    zjms_err_t err = names ? ZJMS_OK : error_no_memory();
    for (char *name; err == ZJMS_OK && (name = strtok_r(rest, ",", &rest));) {
        slice_t trimmed = properties_trim(slice_of(name));
        name += trimmed.data - name;
        name[trimmed.size] = '\0';
        if (*name && !find_target(&file->read->names, name))
            err = accept_factory(file, name, "");
    }
    free(names);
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
    {"connectionFactory.", accept_foreign_factory},
    {"queue.", accept_queue},
    {"topic.", accept_topic},
};

/* Report a misspelt zjms key instead of ignoring it. `name_p` gets the name that it was probably meant to bind. */
static zjms_err_t refuse_key(const char *key, const char **name_p)
{
    const char *last_word = strrchr(key, '.') + 1;
    nearest_t nearest = {.typed = {key, (size_t)(last_word - key)}};
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (strstr(forms[i].prefix, ".jndi."))
            nearest_offer(&nearest, slice_of(forms[i].prefix));
    *name_p = last_word;
    return error_set(ZJMS_ECONFIG, "unknown key; the nearest valid form is \"%sNAME\"", nearest.best);
}

/*
 * If `key` sets a client id in ActiveMQ or Qpid, return the factory's name, which is empty for all factories. For any
 * other key, return a null slice.
 */
static slice_t factory_of_client_id(const char *key)
{
    static const char *const prefixes[] = {"connection.", "property.connectionfactory."};
    const char *dot = strrchr(key, '.');
    if (strcasecmp(key, "clientID") == 0 || strcasecmp(key, "default.connectionfactory.clientID") == 0)
        return slice_of("");
    for (size_t i = 0; dot && strcasecmp(dot, ".clientID") == 0 && i < COUNT_OF(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (strncasecmp(key, prefixes[i], size) == 0 && dot > key + size)
            return (slice_t){key + size, (size_t)(dot - key) - size};
    }
    return (slice_t){0};
}

static zjms_err_t read_entry(const file_t *file, const properties_entry_t *entry, const char **name_p)
{
    const char *key = entry->key;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        size_t size = strlen(forms[i].prefix);
        if (strncasecmp(key, forms[i].prefix, size) != 0)
            continue;
        bool is_factory = strcasestr(forms[i].prefix, "factory");
        zjms_err_t err =
            binding_check_name(slice_of(key + size), is_factory ? ZJMS_BINDING_FACTORY : ZJMS_BINDING_DESTINATION);
        if (err != ZJMS_OK)
            return err;
        *name_p = key + size;
        err = properties_check(entry);
        return err != ZJMS_OK ? err : forms[i].accept(file, *name_p, entry->value);
    }
    if (strncasecmp(key, "zjms.", 5) == 0 || strncasecmp(key, "sljms.jndi.", 11) == 0)
        return refuse_key(key, name_p);
    if (strcasecmp(key, "java.naming.provider.url") == 0)
        return accept_url(file, "", entry->value);

    slice_t factory = factory_of_client_id(key);
    if (!factory.data && strcasecmp(key, "connectionFactoryNames") != 0)
        return ZJMS_OK;
    zjms_err_t err = properties_check(entry);
    if (err != ZJMS_OK)
        return err;
    return factory.data ? note(&file->read->client_ids, factory, slice_of(entry->value))
                        : accept_factory_names(file, entry->value);
}

static zjms_err_t accept_entry(void *user, const properties_entry_t *entry)
{
    const file_t *file = user;
    const char *name = "";
    zjms_err_t err = read_entry(file, entry, &name);
    if (err == ZJMS_OK || err == ZJMS_ENOMEM)
        return err;
    error_record(0, "%s%.300s: %s", entry->place, entry->key, zjms_error_detail());
    forget(&file->read->names, name);
    return note(&file->read->mistakes, slice_of(name), slice_of(zjms_error_detail()));
}

void directory_file_init(directory_file_t *self)
{
    list_init(&self->names);
    list_init(&self->client_ids);
    list_init(&self->mistakes);
}

void directory_file_free(directory_file_t *self)
{
    directory_entries_free(&self->names);
    directory_entries_free(&self->client_ids);
    directory_entries_free(&self->mistakes);
}

zjms_err_t directory_file_read(directory_file_t *self, const char *path)
{
    return properties_read(path, false, accept_entry, &(file_t){path, self});
}

zjms_err_t directory_file_add(directory_file_t *self, const char *const *entries)
{
    return properties_visit(entries, accept_entry, &(file_t){NULL, self});
}

const char *directory_file_mistake(const directory_file_t *self, const char *name)
{
    return find_target(&self->mistakes, name);
}

const char *directory_file_client_id(const directory_file_t *self, const char *name)
{
    const char *id = find_target(&self->client_ids, name);
    id = id ? id : find_target(&self->client_ids, "");
    return id && *id ? id : NULL;
}
