/* Logging in and out, and finding whom a call acts as. */
#include "console/call.h"

#include <stdlib.h>

#include "console/secret.h"
#include "console/user_factory.h"

/* Each holds a connection, and makes the dispatcher compute a slow hash. */
enum { MAX_LOGINS_IN_PROGRESS = 4 };
enum { HTTP_UNAUTHORIZED = 401 };

static zjms_err_t refuse(call_t *call, const char *why)
{
    call->status = HTTP_UNAUTHORIZED;
    return error_set(ZJMS_ESECURITY, "%s", why);
}

static zjms_err_t refuse_for_now(void)
{
    return error_set(ZJMS_ERESOURCE, "too many are logging in at once; try again");
}

static zjms_err_t open_account(call_t *call, const char *user, const char *password)
{
    console_t *console = call->console;
    if (!*user || !*password)
        return refuse(call, "give a user's name and password");
    zjms_err_t err = atomic_fetch_add(&console->logins_in_progress, 1) < MAX_LOGINS_IN_PROGRESS
                         ? account_open_as(console->own, user, password, &call->account)
                         : refuse_for_now();
    atomic_fetch_sub(&console->logins_in_progress, 1);
    return err == ZJMS_ESECURITY ? refuse(call, zjms_error_detail()) : err;
}

/* The name and password themselves become a login's key, so that a program's every call does not cost a login. */
static zjms_err_t log_in_by_header(call_t *call)
{
    char *user = strndup(call->key.data, call->key.size);
    if (!user)
        return error_no_memory();
    char *password = user + strcspn(user, ":");
    if (*password)
        *password++ = '\0';
    zjms_err_t err = open_account(call, user, password);
    free(user);
    return err != ZJMS_OK ? err : logins_add(&call->console->logins, call->key.data, call->account);
}

zjms_err_t call_authenticate(call_t *self, bool is_password)
{
    console_t *console = self->console;
    slice_t key = buffer_slice(&self->key);
    /* A remembered password is found at once, so each wrong guess at one must cost the dispatcher's slow hash. */
    if (!is_password && strchr(key.data, ':'))
        return refuse(self, "a name and password go by the basic scheme, not as a token");
    if (is_password && console->logins_in_progress >= MAX_LOGINS_IN_PROGRESS)
        return refuse_for_now();
    self->account = secret_matches(buffer_slice(&console->token), key) ? account_share(console->own)
                                                                       : logins_find(&console->logins, key);
    if (self->account && account_has_ended(self->account)) {
        logins_remove(&console->logins, key);
        account_release(&self->account);
    }
    if (self->account)
        return ZJMS_OK;
    if (is_password)
        return log_in_by_header(self);
    return refuse(self, key.size > 0 ? "the token is wrong, or the login has ended"
                                     : "log in, or send the token in the header Authorization: Bearer TOKEN");
}

zjms_err_t get_login_options(call_t *call)
{
    return call_reply(call, ZJMS_OK, json_pack("{sb}", "users", user_factory_is_possible(&call->console->own->admin)));
}

zjms_err_t log_in(call_t *call)
{
    console_t *console = call->console;
    const char *token = call_argument(call, "token");
    zjms_err_t err = ZJMS_OK;
    if (!token)
        err = open_account(call, row_text(call->arguments, "user"), row_text(call->arguments, "password"));
    else if (secret_matches(buffer_slice(&console->token), slice_of(token)))
        call->account = account_share(console->own);
    else
        err = refuse(call, "that is not this console's token; it prints its address, with the token, when it starts");
    buffer_t key = {0};
    if (err == ZJMS_OK)
        err = secret_make(&key);
    if (err == ZJMS_OK)
        err = logins_add(&console->logins, key.data, call->account);
    err = call_reply(call, err, json_pack("{ss?}", "key", key.data));
    buffer_free(&key);
    return err;
}

zjms_err_t log_out(call_t *call)
{
    logins_remove(&call->console->logins, buffer_slice(&call->key));
    return call_reply(call, ZJMS_OK, json_object());
}

/* The page leaves out what the answer rules out. It is still the dispatcher that refuses. */
zjms_err_t get_rights(call_t *call)
{
    admin_t admin = call->account->admin;
    if (!admin_is_network(&admin))
        return call_reply(call, ZJMS_OK, json_pack("{sb sb sb sb}", "system", 1, "send", 1, "receive", 1, "manage", 1));
    json_t *rows;
    zjms_err_t err =
        admin_ask(&admin, "user.rights", json_pack("{ss*}", "destination", call_argument(call, "destination")), &rows);
    json_t *row = json_incref(json_array_get(rows, 0));
    json_decref(rows);
    if (err == ZJMS_OK && !row)
        err = error_set(ZJMS_EPROTOCOL, "the dispatcher did not say what the rights are");
    return call_reply(call, err, row);
}
