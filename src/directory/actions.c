#include "directory/actions.h"

#include "base/name.h"
#include "base/nearest.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "directory/users.h"
#include "registry/names.h"
#include "wire/arguments.h"

typedef struct {
    slice_t name;
    slice_t destination;
    slice_t settings;
    bool replace;
} arguments_t;

typedef zjms_err_t action_fn(catalog_t *catalog, const arguments_t *arguments);

static bool scan_arguments(slice_t packed, arguments_t *arguments)
{
    *arguments = (arguments_t){0};
    scan_t scan = scan_of(packed);
    for (uint32_t count = scan_map(&scan); count > 0 && !scan.failed; count--) {
        slice_t key = scan_str(&scan);
        if (slice_is(key, "name"))
            arguments->name = scan_str(&scan);
        else if (slice_is(key, "destination"))
            arguments->destination = scan_str(&scan);
        else if (slice_is(key, "settings"))
            arguments->settings = scan_str_or_nil(&scan);
        else if (slice_is(key, "replace"))
            arguments->replace = scan_bool(&scan);
        else
            scan_skip(&scan, 1);
    }
    return !scan.failed && arguments->name.data;
}

static void offer_key(void *nearest, const entry_t *entry)
{
    if (entry->value.data)
        nearest_offer(nearest, entry->key);
}

static zjms_err_t delete_entry(catalog_t *catalog, entry_kind_t kind, slice_t key, const char *what_it_is_not)
{
    if (catalog_find(catalog, kind, key)) {
        catalog_write(catalog, kind, key, (slice_t){0});
        return ZJMS_OK;
    }
    nearest_t nearest = {.typed = key};
    catalog_each(catalog, kind, offer_key, &nearest);
    if (!nearest.best[0])
        return error_set(ZJMS_ENOTFOUND, "\"%.*s\" is not %s", SLICE_ARGS(key), what_it_is_not);
    return error_set(ZJMS_ENOTFOUND, "\"%.*s\" is not %s; the nearest is \"%s\"", SLICE_ARGS(key), what_it_is_not,
                     nearest.best);
}

static bool find_binding(const catalog_t *catalog, slice_t name, binding_t *binding)
{
    const entry_t *entry = catalog_find(catalog, ENTRY_NAME, name);
    return entry && binding_parse(entry->value, binding);
}

static zjms_err_t add_binding(catalog_t *catalog, const arguments_t *arguments, binding_t binding)
{
    zjms_err_t err = binding_check_name(arguments->name, binding.kind);
    if (err != ZJMS_OK)
        return err;
    binding_t old;
    if (!arguments->replace && find_binding(catalog, arguments->name, &old)) {
        slice_t target = old.kind == ZJMS_BINDING_FACTORY ? slice_of("a connection factory") : old.target;
        return error_set(ZJMS_EEXISTS, "\"%.*s\" is bound to %.*s already; unbind it first, or rebind it",
                         SLICE_ARGS(arguments->name), SLICE_ARGS(target));
    }
    buffer_t value = {0};
    binding_pack(&value, &binding);
    if (value.failed)
        err = error_no_memory();
    else
        catalog_write(catalog, ENTRY_NAME, arguments->name, buffer_slice(&value));
    buffer_free(&value);
    return err;
}

static zjms_err_t check_lasting(slice_t destination, bool allow_wildcards)
{
    zjms_err_t err = name_check(destination, allow_wildcards);
    if (err == ZJMS_OK && name_is_temporary(destination))
        return error_set(ZJMS_EDESTINATION, "a temporary destination cannot be added to the directory");
    return err;
}

static zjms_err_t bind_destination(catalog_t *catalog, const arguments_t *arguments)
{
    zjms_err_t err = check_lasting(arguments->destination, true);
    if (err != ZJMS_OK)
        return err;
    return add_binding(catalog, arguments, (binding_t){ZJMS_BINDING_DESTINATION, arguments->destination});
}

static zjms_err_t create_factory(catalog_t *catalog, const arguments_t *arguments)
{
    slice_t path = arguments->settings;
    if (path.size > 0 && (path.data[0] != '/' || path.size >= PATH_MAX || memchr(path.data, '\0', path.size)))
        return error_set(ZJMS_EINVAL, "a factory's settings file must be given by its absolute path");
    return add_binding(catalog, arguments, (binding_t){ZJMS_BINDING_FACTORY, path});
}

static zjms_err_t unbind(catalog_t *catalog, const arguments_t *arguments)
{
    zjms_err_t err = binding_check_name(arguments->name, ZJMS_BINDING_FACTORY);
    return err != ZJMS_OK ? err : delete_entry(catalog, ENTRY_NAME, arguments->name, "bound in the group");
}

static zjms_err_t delete_factory(catalog_t *catalog, const arguments_t *arguments)
{
    binding_t binding;
    zjms_err_t err = binding_check_name(arguments->name, ZJMS_BINDING_FACTORY);
    if (err == ZJMS_OK && find_binding(catalog, arguments->name, &binding) && binding.kind != ZJMS_BINDING_FACTORY)
        return error_set(ZJMS_EINVAL, "\"%.*s\" is a destination, not a connection factory; use unbind",
                         SLICE_ARGS(arguments->name));
    return unbind(catalog, arguments);
}

static zjms_err_t change_topic(catalog_t *catalog, slice_t name, bool exists)
{
    if (name_is_queue(name))
        return error_set(ZJMS_EDESTINATION, "a name that starts with queue: is a queue, not a topic");
    buffer_t topic = {0};
    if (!name_is_topic(name))
        buffer_append(&topic, NAME_TOPIC, NAME_PREFIX_SIZE);
    if (name.data)
        buffer_append(&topic, name.data, name.size);
    slice_t key = buffer_slice(&topic), empty_array = {"\x90", 1};
    zjms_err_t err = topic.failed ? error_no_memory() : check_lasting(key, false);
    if (err == ZJMS_OK && exists)
        catalog_write(catalog, ENTRY_TOPIC, key, empty_array);
    else if (err == ZJMS_OK)
        err = delete_entry(catalog, ENTRY_TOPIC, key, "a topic that an administrator created");
    buffer_free(&topic);
    return err;
}

static zjms_err_t create_topic(catalog_t *catalog, const arguments_t *arguments)
{
    return change_topic(catalog, arguments->name, true);
}

static zjms_err_t delete_topic(catalog_t *catalog, const arguments_t *arguments)
{
    return change_topic(catalog, arguments->name, false);
}

static action_fn *find_action(slice_t name)
{
    static const struct {
        const char *name;
        action_fn *run;
    } actions[] = {
        {"bind", bind_destination},         {"unbind", unbind},
        {"factory.create", create_factory}, {"factory.delete", delete_factory},
        {"topic.create", create_topic},     {"topic.delete", delete_topic},
    };
    for (size_t i = 0; i < COUNT_OF(actions); i++)
        if (slice_is(name, actions[i].name))
            return actions[i].run;
    return NULL;
}

bool directory_has_action(slice_t action)
{
    return find_action(action) || slice_is(action, ACTION_SHARE) || slice_is(action, ACTION_RETIRE);
}

const char *directory_deletes(slice_t action, slice_t arguments, slice_t *name)
{
    static const char *const deletions[][2] = {
        {"unbind", "the name"}, {"factory.delete", "the factory"}, {"topic.delete", "the declaration of"}};
    arguments_t given;
    for (size_t i = 0; i < COUNT_OF(deletions); i++) {
        if (slice_is(action, deletions[i][0]) && scan_arguments(arguments, &given)) {
            *name = given.name;
            return deletions[i][1];
        }
    }
    return NULL;
}

zjms_err_t directory_scan_host(slice_t arguments, slice_t *host)
{
    *host = arguments_text(arguments, "host");
    bool is_sound = host->data && utf8_is_printable(*host);
    return is_sound ? ZJMS_OK : error_set(ZJMS_EINVAL, ACTION_RETIRE " needs the label or id of a host");
}

zjms_err_t directory_act(catalog_t *catalog, slice_t action, slice_t arguments)
{
    if (users_have_action(action))
        return users_act(catalog, action, arguments);
    action_fn *run = find_action(action);
    arguments_t given;
    if (!run)
        return error_set(ZJMS_EUNSUPPORTED, "the directory has no such action");
    if (!scan_arguments(arguments, &given))
        return error_set(ZJMS_EINVAL, "the arguments of %.*s must be a map with a name in it", SLICE_ARGS(action));
    return run(catalog, &given);
}
