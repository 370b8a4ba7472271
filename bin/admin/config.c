/* The commands that show and reload the settings. */
#include <unistd.h>

#include "admin/commands.h"
#include "base/config/listing.h"
#include "client/util/factory.h"
#include "common/tool.h"
#include "registry/standby.h"

/* Opening a home would make it. */
static bool is_beside_standby(admin_t *admin)
{
    return access(zjms_factory_home(admin->factory), F_OK) == 0 && admin_open_home(admin) == ZJMS_OK &&
           home_has_standby(admin->home);
}

static zjms_err_t list_own_settings(admin_t *admin, const char *destination, json_t **rows_p)
{
    listing_t listing;
    buffer_t packed = {0};
    zjms_err_t err = listing_make(&listing, factory_settings(admin->factory), slice_of(destination));
    if (err == ZJMS_OK) {
        tool_say("%s, so these are the settings that one would start with",
                 is_beside_standby(admin) ? "a dispatcher that stands by does not list its settings"
                                          : "no dispatcher is running");
        listing_pack(&listing, NULL, &packed);
        err = packed.failed ? error_no_memory() : rows_parse(buffer_slice(&packed), rows_p);
    }
    buffer_free(&packed);
    listing_free(&listing);
    return err;
}

static void mention_problem(admin_t *admin)
{
    json_t *status;
    if (admin->collected || admin_ask(admin, "status", NULL, &status) != ZJMS_OK)
        return;
    const char *problem = row_text(json_array_get(status, 0), "settings_problem");
    if (*problem)
        tool_say("warning: %s", problem);
    json_decref(status);
}

zjms_err_t show_config(admin_t *admin)
{
    zjms_destination_t *destination = NULL;
    zjms_err_t err = admin->operands[0] ? admin_resolve(admin, admin->operands[0], &destination) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    const char *text = destination ? zjms_destination_text(destination) : NULL;
    json_t *rows;
    admin->never_waits = true;
    err = admin_ask(admin, admin->action, json_pack("{ss*}", "destination", text), &rows);
    bool is_running = err == ZJMS_OK;
    if (err == ZJMS_ENODISPATCHER && !factory_settings(admin->factory)->url[0])
        err = list_own_settings(admin, text, &rows);
    zjms_destination_destroy(&destination);
    if (err == ZJMS_OK)
        err = admin_print(admin, rows, NULL);
    if (err == ZJMS_OK && is_running)
        mention_problem(admin);
    return err;
}

static zjms_err_t ask_and_print(admin_t *admin, const char *if_none)
{
    json_t *rows;
    zjms_err_t err = admin_ask(admin, admin->action, NULL, &rows);
    return err == ZJMS_OK ? admin_print(admin, rows, if_none) : err;
}

zjms_err_t reload_config(admin_t *admin)
{
    return ask_and_print(admin, "reloaded; no value changed");
}

zjms_err_t compare_config(admin_t *admin)
{
    return ask_and_print(admin, "no host is known to have other destination settings");
}
