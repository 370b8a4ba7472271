/* The directory's commands, all through the public API. */
#include "admin/commands.h"
#include "admin/text.h"
#include "client/util/directory_file.h"
#include "common/absence.h"
#include "common/foreign_name.h"
#include "common/tool.h"

typedef struct {
    json_t *rows;
    const char *only_name;
    bool only_factories;
} listing_t;

static json_t *binding_row(const char *name, zjms_binding_kind_t kind, const char *target, const char *source)
{
    return json_pack("{so ss so ss}", "name", json_of_text(slice_of(name)), "kind",
                     kind == ZJMS_BINDING_FACTORY ? "factory" : "destination", "target",
                     json_of_text(slice_of(*target ? target : NULL)), "source", source);
}

static void add_binding(const char *name, zjms_binding_kind_t kind, const char *target, zjms_binding_source_t source,
                        void *user)
{
    const listing_t *listing = user;
    const char *where = source == ZJMS_BINDING_IN_FILE    ? "file"
                        : source == ZJMS_BINDING_IN_GROUP ? "group"
                                                          : "built-in";
    if (listing->only_name && strcmp(name, listing->only_name) != 0)
        return;
    if (!listing->only_factories || kind == ZJMS_BINDING_FACTORY)
        json_array_append_new(listing->rows, binding_row(name, kind, target, where));
}

static zjms_err_t collect(admin_t *admin, listing_t *listing)
{
    zjms_err_t err = admin_open_directory(admin);
    return err == ZJMS_OK ? zjms_directory_list(admin->directory, admin->operands[0], add_binding, listing) : err;
}

static zjms_err_t list(admin_t *admin, bool only_factories)
{
    listing_t listing = {.rows = json_array(), .only_factories = only_factories};
    zjms_err_t err = collect(admin, &listing);
    if (err != ZJMS_OK) {
        json_decref(listing.rows);
        return err;
    }
    LIST_EACH (const directory_entry_t, mistake, &directory_file_of(admin->directory)->mistakes, link)
        tool_say("warning: %s", mistake->target);
    return admin_print(admin, listing.rows, "no name starts with that prefix");
}

zjms_err_t list_names(admin_t *admin)
{
    return list(admin, false);
}

zjms_err_t list_factories(admin_t *admin)
{
    return list(admin, true);
}

/* A destination is printed bare, so that a script can pass it on. */
static zjms_err_t print_binding(const json_t *row)
{
    buffer_t out = {0};
    const char *target = row_text(row, "target");
    if (strcmp(row_text(row, "kind"), "factory") == 0)
        buffer_printf(&out, "a connection factory with %s", *target ? "the settings in " : "the home's settings");
    text_append(&out, slice_of(target), 0);
    buffer_append(&out, "\n", 1);
    return text_print(&out);
}

zjms_err_t look_up_name(admin_t *admin)
{
    const char *name = admin->operands[0];
    listing_t listing = {.rows = json_array(), .only_name = name};
    zjms_err_t err = collect(admin, &listing);
    if (err == ZJMS_OK && json_array_size(listing.rows) == 0) {
        /*
         * The name is not bound. Either it is a literal destination, or the library's error suggests the nearest name.
         */
        zjms_destination_t *destination;
        err = zjms_directory_lookup_destination(admin->directory, name, &destination);
        if (err == ZJMS_OK)
            json_array_append_new(listing.rows, binding_row(name, ZJMS_BINDING_DESTINATION,
                                                            zjms_destination_text(destination), "literal"));
        zjms_destination_destroy(&destination);
    }
    if (err == ZJMS_OK && admin->json)
        return admin_print(admin, listing.rows, NULL);
    if (err == ZJMS_OK)
        err = print_binding(json_array_get(listing.rows, 0));
    json_decref(listing.rows);
    return err;
}

static zjms_err_t hint_at_replacing(zjms_err_t err)
{
    return err == ZJMS_EEXISTS ? error_set(err, "%s; --replace replaces it", zjms_error_detail()) : err;
}

/* A change needs the dispatcher, which a look-up does not. */
static zjms_err_t open_for_change(admin_t *admin)
{
    zjms_err_t err = admin_open_directory(admin);
    if (err == ZJMS_OK && !admin->never_waits)
        absence_mention(admin->factory);
    return err;
}

zjms_err_t bind_name(admin_t *admin)
{
    zjms_destination_t *destination = NULL;
    zjms_err_t err = open_for_change(admin);
    if (err == ZJMS_OK)
        err = zjms_directory_lookup_destination(admin->directory, admin->operands[1], &destination);
    if (err == ZJMS_OK)
        err = foreign_name_check(destination);
    if (err == ZJMS_OK)
        err = (admin->replace ? zjms_directory_rebind_destination
                              : zjms_directory_bind_destination)(admin->directory, admin->operands[0], destination);
    zjms_destination_destroy(&destination);
    return hint_at_replacing(err);
}

zjms_err_t unbind_name(admin_t *admin)
{
    zjms_err_t err = open_for_change(admin);
    return err == ZJMS_OK ? zjms_directory_unbind(admin->directory, admin->operands[0]) : err;
}

zjms_err_t create_factory(admin_t *admin)
{
    zjms_err_t err = open_for_change(admin);
    if (err == ZJMS_OK)
        err = (admin->replace ? zjms_directory_rebind_factory
                              : zjms_directory_bind_factory)(admin->directory, admin->operands[0], admin->operands[1]);
    return hint_at_replacing(err);
}
