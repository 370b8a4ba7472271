#include "admin/admin.h"

#include "admin/table.h"
#include "admin/text.h"
#include "base/pack.h"
#include "client/api/admin.h"
#include "client/util/factory.h"
#include "common/absence.h"
#include "common/factory.h"
#include "common/tool.h"
#include "registry/standby.h"

void admin_close(admin_t *self)
{
    zjms_directory_destroy(&self->directory);
    zjms_connection_destroy(&self->connection);
    zjms_factory_destroy(&self->factory);
    home_destroy(&self->home);
}

zjms_err_t admin_open_factory(admin_t *self)
{
    return self->factory ? ZJMS_OK : factory_open(SETTINGS_FOR_ADMINISTRATOR, &self->factory);
}

zjms_err_t admin_open_directory(admin_t *self)
{
    zjms_err_t err = admin_open_factory(self);
    return err != ZJMS_OK || self->directory ? err : zjms_directory_new_for(self->factory, NULL, &self->directory);
}

bool admin_is_network(const admin_t *self)
{
    return factory_settings(self->factory)->url[0] != NULL;
}

zjms_err_t admin_open_home(admin_t *self)
{
    zjms_err_t err = admin_open_factory(self);
    if (err == ZJMS_OK && admin_is_network(self))
        return error_set(ZJMS_EUNSUPPORTED, "this command works on the files of a home, so it cannot be used with a "
                                            "url; run it on the dispatcher's machine");
    return err != ZJMS_OK || self->home ? err : home_open(zjms_factory_home(self->factory), &self->home);
}

zjms_err_t admin_resolve(admin_t *self, const char *name, zjms_destination_t **destination_p)
{
    zjms_err_t err = admin_open_directory(self);
    if (err == ZJMS_OK)
        err = zjms_directory_lookup_destination(self->directory, name, destination_p);
    return err == ZJMS_ENOTFOUND ? zjms_destination_new_queue(name, destination_p) : err;
}

static zjms_err_t open_connection(admin_t *self)
{
    if (self->connection)
        return ZJMS_OK;
    zjms_err_t err = admin_open_factory(self);
    if (err != ZJMS_OK)
        return err;
    if (!self->never_waits)
        absence_mention(self->factory);
    return zjms_connection_new(self->factory, &self->connection);
}

zjms_err_t admin_each(admin_t *self, registry_kind_t kind, record_visit_fn *visit, void *user)
{
    zjms_err_t err = admin_open_factory(self);
    if (err == ZJMS_OK)
        err = admin_is_network(self) ? open_connection(self) : admin_open_home(self);
    if (err != ZJMS_OK)
        return err;
    return self->home ? record_each(self->home, kind, visit, user)
                      : admin_each_record(self->connection, kind, (slice_t){0}, visit, user);
}

/* A standby takes no connections, but gives its status. It has no peers. */
static bool is_for_standby(admin_t *self, const char *action)
{
    return (strcmp(action, "status") == 0 || strcmp(action, "peer.list") == 0) && admin_open_factory(self) == ZJMS_OK &&
           !admin_is_network(self) && admin_open_home(self) == ZJMS_OK && home_has_standby(self->home);
}

static zjms_err_t ask_standby(admin_t *self, const char *action, buffer_t *reply)
{
    if (strcmp(action, "status") == 0)
        return standby_ask_status(self->home, reply);
    pack_array(reply, 0);
    return ZJMS_OK;
}

static zjms_err_t ask(admin_t *self, const char *action, slice_t request, buffer_t *reply)
{
    if (is_for_standby(self, action))
        return ask_standby(self, action, reply);
    zjms_err_t err = open_connection(self);
    if (err == ZJMS_OK && self->never_waits)
        err = admin_check_dispatcher(self->connection);
    if (err == ZJMS_OK)
        err = admin_request(self->connection, action, request, reply);
    /* The dispatcher that it waited for may have started as a standby. */
    return err == ZJMS_ENODISPATCHER && is_for_standby(self, action) ? ask_standby(self, action, reply) : err;
}

zjms_err_t admin_ask(admin_t *self, const char *action, json_t *arguments, json_t **rows_p)
{
    buffer_t request = {0};
    buffer_t reply = {0};
    *rows_p = NULL;
    if (self->on_behalf_of)
        json_object_set_new(arguments, "on_behalf_of", json_string(self->on_behalf_of));
    arguments_pack(&request, arguments);
    json_decref(arguments);
    zjms_err_t err = request.failed ? error_no_memory() : ask(self, action, buffer_slice(&request), &reply);
    if (err == ZJMS_OK)
        err = rows_parse(buffer_slice(&reply), rows_p);
    buffer_free(&request);
    buffer_free(&reply);
    return err;
}

zjms_err_t admin_print(const admin_t *self, json_t *rows, const char *if_none)
{
    if (self->collected) {
        json_array_extend(self->collected, rows);
        json_decref(rows);
        return ZJMS_OK;
    }
    buffer_t out = {0};
    if (self->json)
        rows_write_json(&out, rows);
    else if (json_array_size(rows) > 0)
        table_write(&out, rows, &(table_style_t){.wide = self->wide});
    else if (if_none)
        tool_say("%s", if_none);
    json_decref(rows);
    return text_print(&out);
}
