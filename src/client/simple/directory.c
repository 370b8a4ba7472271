/*
 * The public directory class, which looks up and binds names as JNDI does. It reads the registry at each call. Over
 * the network it asks the dispatcher instead, on a connection that it opens when that is first needed.
 */
#include <zjms/directory.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include <zjms/connection.h>

#include "base/config/properties.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "client/api/admin.h"
#include "client/util/argument.h"
#include "client/util/directory_file.h"
#include "client/util/factory.h"
#include "message/destination.h"

struct zjms_directory {
    const settings_t *settings;
    home_t *home;          /* NULL over the network */
    pthread_mutex_t mutex; /* guards `connection` */
    zjms_connection_t *connection;
    directory_file_t file;
};

zjms_err_t zjms_directory_new_with(const zjms_factory_t *factory, const char *path, const char *const *entries,
                                   zjms_directory_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    zjms_directory_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    directory_file_init(&self->file);
    pthread_mutex_init(&self->mutex, NULL);
    if (!path)
        path = getenv("ZJMS_JNDI");
    zjms_err_t err = ZJMS_OK;
    if (factory)
        self->settings = settings_share(factory_settings(factory));
    else
        err = settings_load(NULL, &self->settings);
    if (err == ZJMS_OK && path && *path)
        err = directory_file_read(&self->file, path);
    if (err == ZJMS_OK)
        err = directory_file_add(&self->file, entries);
    if (err == ZJMS_OK && !self->settings->url[0])
        err = home_open(self->settings->home, &self->home);
    if (err != ZJMS_OK)
        zjms_directory_destroy(self_p);
    return err;
}

zjms_err_t zjms_directory_new_for(const zjms_factory_t *factory, const char *path, zjms_directory_t **self_p)
{
    return zjms_directory_new_with(factory, path, NULL, self_p);
}

zjms_err_t zjms_directory_new(const char *path, zjms_directory_t **self_p)
{
    return zjms_directory_new_for(NULL, path, self_p);
}

void zjms_directory_destroy(zjms_directory_t **self_p)
{
    zjms_directory_t *self = self_p ? *self_p : NULL;
    if (!self)
        return;
    directory_file_free(&self->file);
    zjms_connection_destroy(&self->connection);
    pthread_mutex_destroy(&self->mutex);
    home_destroy(&self->home);
    settings_destroy(&self->settings);
    free(self);
    *self_p = NULL;
}

const directory_file_t *directory_file_of(const zjms_directory_t *directory)
{
    return &directory->file;
}

static zjms_err_t gather_record(void *names, const record_t *record)
{
    binding_t binding;
    if (!binding_parse(record->value, &binding))
        return ZJMS_OK;
    zjms_err_t err = directory_entry_append(names, record->key, binding, ZJMS_BINDING_IN_GROUP);
    scan_t added = scan_of(record->value);
    scan_skip(&added, 1);
    if (err != ZJMS_OK || !scan_more(&added))
        return err;
    directory_entry_t *entry = LIST_BACK((list_t *)names, directory_entry_t, link);
    entry->is_unreadable = !scan_bool(&added);
    slice_t client_id = scan_str_or_nil(&added);
    return !client_id.data || (entry->client_id = strndup(client_id.data, client_id.size)) ? ZJMS_OK
                                                                                           : error_no_memory();
}

static zjms_err_t open_connection(const zjms_directory_t *self, zjms_connection_t **connection_p)
{
    zjms_factory_t *factory = NULL;
    zjms_err_t err = factory_new(self->settings, &factory);
    if (err == ZJMS_OK)
        err = zjms_factory_set_client_id(factory, NULL);
    if (err == ZJMS_OK)
        err = zjms_connection_new(factory, connection_p);
    zjms_factory_destroy(&factory);
    return err;
}

static zjms_err_t gather_from_dispatcher(zjms_directory_t *self, const char *name, list_t *names)
{
    pthread_mutex_lock(&self->mutex);
    zjms_err_t err = ZJMS_ECLOSED;
    if (self->connection)
        err = admin_each_record(self->connection, REGISTRY_NAMES, slice_of(name), gather_record, names);
    if (err == ZJMS_ECLOSED) {
        zjms_connection_destroy(&self->connection);
        if ((err = open_connection(self, &self->connection)) == ZJMS_OK)
            err = admin_each_record(self->connection, REGISTRY_NAMES, slice_of(name), gather_record, names);
    }
    pthread_mutex_unlock(&self->mutex);
    return err;
}

/*
 * Whether the dispatcher's binding could matter, and can be had. A program that gives its password only to
 * createConnection must still be able to look its factory up.
 */
static bool must_ask(const zjms_directory_t *self, const char *name, const list_t *found)
{
    LIST_EACH (const directory_entry_t, entry, &self->file.names, link)
        if (name && strcmp(name, entry->name) == 0)
            return false;
    return self->settings->user || list_is_empty(found);
}

/* Append the bindings of `name`, or of all names for NULL. Of several with one name, the last wins. */
static zjms_err_t gather(zjms_directory_t *self, const char *name, list_t *names)
{
    zjms_err_t err = ZJMS_OK;
    for (size_t i = 0; i < BUILT_IN_FACTORY_COUNT && err == ZJMS_OK; i++)
        if (!name || strcmp(name, built_in_factories[i]) == 0)
            err = directory_entry_append(names, slice_of(built_in_factories[i]),
                                         (binding_t){ZJMS_BINDING_FACTORY, slice_of("")}, ZJMS_BINDING_BUILT_IN);
    if (!self->home) {
        if (err == ZJMS_OK && must_ask(self, name, names))
            err = gather_from_dispatcher(self, name, names);
    } else if (err == ZJMS_OK && name) {
        buffer_t storage = {0};
        record_t record;
        err = record_get(self->home, REGISTRY_NAMES, slice_of(name), &storage, &record);
        err = err == ZJMS_OK ? gather_record(names, &record) : err == ZJMS_ENOTFOUND ? ZJMS_OK : err;
        buffer_free(&storage);
    } else if (err == ZJMS_OK) {
        err = record_each(self->home, REGISTRY_NAMES, gather_record, names);
    }
    LIST_EACH (directory_entry_t, entry, &self->file.names, link)
        if (err == ZJMS_OK && (!name || strcmp(name, entry->name) == 0))
            err = directory_entry_append(names, slice_of(entry->name),
                                         (binding_t){entry->kind, slice_of(entry->target)}, entry->source);
    return err;
}

static zjms_err_t refuse_unknown(zjms_directory_t *self, const char *name, zjms_binding_kind_t kind)
{
    nearest_t nearest = {.typed = slice_of(name)};
    list_t names;
    list_init(&names);
    gather(self, NULL, &names);
    LIST_EACH (directory_entry_t, entry, &names, link)
        if (entry->kind == kind)
            nearest_offer(&nearest, slice_of(entry->name));
    directory_entries_free(&names);

    const char *what = kind == ZJMS_BINDING_FACTORY ? "connection factory" : "destination";
    if (nearest_is_close(&nearest))
        return error_set(ZJMS_ENOTFOUND, "no %s is named \"%s\"; did you mean \"%s\"?", what, name, nearest.best);
    if (!list_is_empty(&self->file.mistakes))
        return error_set(ZJMS_ENOTFOUND, "no %s is named \"%s\", perhaps because of %s", what, name,
                         LIST_FRONT(&self->file.mistakes, directory_entry_t, link)->target);
    const char *advice = kind == ZJMS_BINDING_FACTORY ? "make one with zjms-admin factory create"
                                                      : "write queue:NAME or topic:NAME, or use zjms-admin bind";
    if (!nearest.best[0])
        return error_set(ZJMS_ENOTFOUND, "no %s is named \"%s\"; %s", what, name, advice);
    return error_set(ZJMS_ENOTFOUND, "no %s is named \"%s\" (the nearest is \"%s\"); %s", what, name, nearest.best,
                     advice);
}

/* Append the binding of a name that other providers resolve implicitly. Any explicit binding overrides it. */
static zjms_err_t gather_implied(const char *name, list_t *names)
{
    static const char *const contexts[][2] = {{"dynamicQueues/", NAME_QUEUE}, {"dynamicTopics/", NAME_TOPIC}};
    char text[NAME_BUFFER_SIZE];
    binding_t binding = {ZJMS_BINDING_FACTORY, slice_of(strcmp(name, "XAConnectionFactory") == 0 ? "" : NULL)};
    for (size_t i = 0; i < COUNT_OF(contexts); i++) {
        if (!slice_starts_with(slice_of(name), contexts[i][0]))
            continue;
        snprintf(text, sizeof text, "%s%s", contexts[i][1], name + strlen(contexts[i][0]));
        binding = (binding_t){ZJMS_BINDING_DESTINATION, slice_of(text)};
    }
    return binding.target.data ? directory_entry_append(names, slice_of(name), binding, ZJMS_BINDING_BUILT_IN)
                               : ZJMS_OK;
}

/* On success, the last entry of `found` is the binding. The caller frees `found` even after a failure. */
static zjms_err_t find(zjms_directory_t *self, const char *name, zjms_binding_kind_t kind, list_t *found)
{
    list_init(found);
    zjms_err_t err = binding_check_name(slice_of(name), ZJMS_BINDING_FACTORY);
    const char *mistake = directory_file_mistake(&self->file, name);
    if (err == ZJMS_OK && mistake)
        return error_set(ZJMS_ECONFIG, "%s", mistake);
    if (err == ZJMS_OK)
        err = gather_implied(name, found);
    if (err == ZJMS_OK)
        err = gather(self, name, found);
    return err == ZJMS_OK && list_is_empty(found) ? refuse_unknown(self, name, kind) : err;
}

zjms_err_t zjms_directory_lookup_destination(zjms_directory_t *self, const char *name,
                                             zjms_destination_t **destination_p)
{
    if (destination_p)
        *destination_p = NULL;
    if (!self || !name || !destination_p)
        return argument_missing("the directory, the name or the place for the result");
    if (name_is_queue(slice_of(name)) || name_is_topic(slice_of(name)))
        return zjms_destination_new(name, destination_p);
    list_t found;
    zjms_err_t err = find(self, name, ZJMS_BINDING_DESTINATION, &found);
    const directory_entry_t *entry = err == ZJMS_OK ? LIST_BACK(&found, directory_entry_t, link) : NULL;
    if (entry && entry->kind == ZJMS_BINDING_DESTINATION)
        err = destination_new(slice_of(entry->target), destination_p);
    else if (entry)
        err = error_set(ZJMS_EDESTINATION, "\"%s\" is a connection factory, not a destination", name);
    directory_entries_free(&found);
    return err == ZJMS_EINVAL ? ZJMS_EDESTINATION : err;
}

/* `path` is a settings file, or empty. The client id of the directory's own factory is not passed on. */
static zjms_err_t make_factory(const zjms_directory_t *self, const char *path, zjms_factory_t **factory_p)
{
    const settings_t *loaded = NULL;
    zjms_err_t err = *path ? settings_load_beside(self->settings, path, &loaded) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = factory_new(loaded ? loaded : self->settings, factory_p);
    if (err == ZJMS_OK && !loaded)
        zjms_factory_set_client_id(*factory_p, NULL);
    settings_destroy(&loaded);
    return err;
}

/* The file is on the dispatcher's machine, and describes how to connect there. Only its client id applies here. */
static zjms_err_t make_network_factory(const zjms_directory_t *self, const directory_entry_t *entry,
                                       zjms_factory_t **factory_p)
{
    if (entry->is_unreadable)
        return error_set(ZJMS_ECONFIG, "the dispatcher cannot read %s%sthe settings file of the factory \"%s\"",
                         entry->target, *entry->target ? ", " : "", entry->name);
    zjms_err_t err = make_factory(self, "", factory_p);
    if (err == ZJMS_OK && (err = zjms_factory_set_client_id(*factory_p, entry->client_id)) != ZJMS_OK)
        zjms_factory_destroy(factory_p);
    return err;
}

zjms_err_t zjms_directory_lookup_factory(zjms_directory_t *self, const char *name, zjms_factory_t **factory_p)
{
    static const zjms_domain_t domains[BUILT_IN_FACTORY_COUNT] = {ZJMS_DOMAIN_ANY, ZJMS_DOMAIN_QUEUE,
                                                                  ZJMS_DOMAIN_TOPIC};
    if (factory_p)
        *factory_p = NULL;
    if (!self || !name || !factory_p)
        return argument_missing("the directory, the name or the place for the result");
    list_t found;
    zjms_err_t err = find(self, name, ZJMS_BINDING_FACTORY, &found);
    const directory_entry_t *entry = err == ZJMS_OK ? LIST_BACK(&found, directory_entry_t, link) : NULL;
    if (entry && entry->kind == ZJMS_BINDING_FACTORY && !self->home && entry->source == ZJMS_BINDING_IN_GROUP)
        err = make_network_factory(self, entry, factory_p);
    else if (entry && entry->kind == ZJMS_BINDING_FACTORY)
        err = make_factory(self, entry->target, factory_p);
    else if (entry)
        err = error_set(ZJMS_EINVAL, "\"%s\" is %s, not a connection factory", name, entry->target);
    for (size_t i = 0; i < BUILT_IN_FACTORY_COUNT && err == ZJMS_OK; i++)
        if (strcmp(name, built_in_factories[i]) == 0)
            zjms_factory_set_domain(*factory_p, domains[i]);
    const char *client_id = directory_file_client_id(&self->file, name);
    if (err == ZJMS_OK && client_id && !zjms_factory_client_id(*factory_p) &&
        (err = zjms_factory_set_client_id(*factory_p, client_id)) != ZJMS_OK)
        zjms_factory_destroy(factory_p);
    directory_entries_free(&found);
    return err;
}

/*
 * Send a change to the dispatcher. Changes are rare, so each opens its own connection, and a local directory needs no
 * thread or socket.
 */
static zjms_err_t ask(const zjms_directory_t *self, const char *action, buffer_t *arguments)
{
    zjms_connection_t *connection = NULL;
    zjms_err_t err = arguments->failed ? error_no_memory() : open_connection(self, &connection);
    if (err == ZJMS_OK)
        err = admin_request(connection, action, buffer_slice(arguments), NULL);
    zjms_connection_destroy(&connection);
    buffer_free(arguments);
    return err;
}

static zjms_err_t ask_to_bind(const zjms_directory_t *self, const char *name, zjms_binding_kind_t kind,
                              const char *target, bool replace)
{
    zjms_err_t err = binding_check_name(slice_of(name), kind);
    if (err != ZJMS_OK)
        return err;
    buffer_t arguments = {0};
    pack_map(&arguments, 3);
    pack_text(&arguments, "name");
    pack_text(&arguments, name);
    pack_text(&arguments, kind == ZJMS_BINDING_FACTORY ? "settings" : "destination");
    pack_text(&arguments, target);
    pack_text(&arguments, "replace");
    pack_bool(&arguments, replace);
    return ask(self, kind == ZJMS_BINDING_FACTORY ? "factory.create" : "bind", &arguments);
}

static zjms_err_t bind_destination(const zjms_directory_t *self, const char *name,
                                   const zjms_destination_t *destination, bool replace)
{
    if (!self || !name || !destination)
        return argument_missing("the directory, the name or the destination");
    return ask_to_bind(self, name, ZJMS_BINDING_DESTINATION, zjms_destination_text(destination), replace);
}

static zjms_err_t bind_factory(const zjms_directory_t *self, const char *name, const char *path, bool replace)
{
    if (!self || !name)
        return argument_missing("the directory or the name");
    char *absolute = NULL;
    const settings_t *trial = NULL;
    zjms_err_t err = path ? properties_resolve_path(NULL, path, &absolute) : ZJMS_OK;
    if (absolute && self->home)
        err = settings_load_beside(self->settings, absolute, &trial);
    if (err == ZJMS_OK)
        err = ask_to_bind(self, name, ZJMS_BINDING_FACTORY, absolute, replace);
    settings_destroy(&trial);
    free(absolute);
    return err;
}

zjms_err_t zjms_directory_bind_destination(zjms_directory_t *self, const char *name,
                                           const zjms_destination_t *destination)
{
    return bind_destination(self, name, destination, false);
}

zjms_err_t zjms_directory_rebind_destination(zjms_directory_t *self, const char *name,
                                             const zjms_destination_t *destination)
{
    return bind_destination(self, name, destination, true);
}

zjms_err_t zjms_directory_bind_factory(zjms_directory_t *self, const char *name, const char *path)
{
    return bind_factory(self, name, path, false);
}

zjms_err_t zjms_directory_rebind_factory(zjms_directory_t *self, const char *name, const char *path)
{
    return bind_factory(self, name, path, true);
}

zjms_err_t zjms_directory_unbind(zjms_directory_t *self, const char *name)
{
    if (!self || !name)
        return argument_missing("the directory or the name");
    buffer_t arguments = {0};
    pack_map(&arguments, 1);
    pack_text(&arguments, "name");
    pack_text(&arguments, name);
    return ask(self, "unbind", &arguments);
}

typedef struct {
    const directory_entry_t *entry;
    size_t rank;
} ranked_t;

/* Sort by name, and within a name put the winning binding first. */
static int compare_ranked(const void *first, const void *second)
{
    const ranked_t *a = first, *b = second;
    int order = strcmp(a->entry->name, b->entry->name);
    return order != 0 ? order : a->rank > b->rank ? -1 : 1;
}

static zjms_err_t visit_in_order(const directory_file_t *file, const list_t *names, const char *prefix,
                                 zjms_binding_visitor_t visit, void *user)
{
    buffer_t array = {0};
    size_t count = 0;
    LIST_EACH (directory_entry_t, entry, names, link)
        if (slice_starts_with(slice_of(entry->name), prefix))
            buffer_append(&array, &(ranked_t){entry, count++}, sizeof(ranked_t));
    zjms_err_t err = array.failed ? error_no_memory() : ZJMS_OK;
    ranked_t *sorted = (ranked_t *)(void *)array.data;
    if (err == ZJMS_OK && sorted) {
        qsort(sorted, count, sizeof *sorted, compare_ranked);
        for (size_t i = 0; i < count; i++) {
            const directory_entry_t *entry = sorted[i].entry;
            if (directory_file_mistake(file, entry->name))
                continue;
            if (i == 0 || strcmp(entry->name, sorted[i - 1].entry->name) != 0)
                visit(entry->name, entry->kind, entry->target, entry->source, user);
        }
    }
    buffer_free(&array);
    return err;
}

zjms_err_t zjms_directory_list(zjms_directory_t *self, const char *prefix, zjms_binding_visitor_t visit, void *user)
{
    if (!self || !visit)
        return argument_missing("the directory or the visitor");
    list_t names;
    list_init(&names);
    zjms_err_t err = gather(self, NULL, &names);
    if (err == ZJMS_OK)
        err = visit_in_order(&self->file, &names, prefix ? prefix : "", visit, user);
    directory_entries_free(&names);
    return err;
}
