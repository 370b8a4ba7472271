#include "console/user_factory.h"

#include "client/util/factory.h"

bool user_factory_is_possible(const admin_t *own)
{
    return admin_is_network(own) || factory_settings(own->factory)->client_listen;
}

/* A console that is a network client itself has `url` and `server_key` in its settings already. */
static zjms_err_t ask_for_port(admin_t *own, json_t **rows_p)
{
    *rows_p = NULL;
    if (admin_is_network(own))
        return ZJMS_OK;
    zjms_err_t err = admin_ask(own, "user.settings", NULL, rows_p);
    if (err == ZJMS_OK && json_array_size(*rows_p) == 0)
        return error_set(ZJMS_ESECURITY, "no dispatcher has client_listen set, so only the token opens this console");
    return err;
}

zjms_err_t user_factory_new(const admin_t *own, const char *user, const char *password, zjms_factory_t **factory_p)
{
    json_t *rows;
    admin_t admin = *own;
    zjms_err_t err = ask_for_port(&admin, &rows);
    const json_t *port = json_array_get(rows, 0);
    const char *own_url = factory_settings(own->factory)->client_advertise;
    const char *const entries[] = {
        "user",
        user,
        "password",
        password,
        port ? "server_key" : NULL,
        row_text(port, "server_key"),
        "url",
        own_url ? own_url : row_text(port, "url"),
        NULL,
    };
    if (err == ZJMS_OK)
        err = zjms_factory_new_with(NULL, entries, factory_p);
    json_decref(rows);
    return err == ZJMS_ECONFIG ? error_set(ZJMS_ESECURITY, "%s", zjms_error_detail()) : err;
}
