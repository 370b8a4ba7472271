#include "dispatcher/access/access.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "dispatcher/access/admin_rules.h"
#include "dispatcher/access/rights.h"
#include "dispatcher/access/rules.h"
#include "dispatcher/net/meter.h"
#include "wire/arguments.h"

static void free_text(void **text_p)
{
    free(*text_p);
}

access_t *access_new(const access_config_t *config)
{
    access_t *self = NEW(access_t);
    *self = (access_t){
        .config = *config, .client_urls = must_have(zhashx_new()), .logins = map_by_number(), .memory_check_ms = NEVER};
    zhashx_set_destructor(self->client_urls, free_text);
    accounts_init(&self->accounts);
    list_init(&self->password_jobs);
    return self;
}

void access_destroy(access_t **self_p)
{
    access_t *self = *self_p;
    if (!self)
        return;
    for (login_t *login; (login = zhashx_first(self->logins));)
        login_destroy(login);
    passwords_free(self);
    accounts_free(&self->accounts);
    zhashx_destroy(&self->logins);
    zhashx_destroy(&self->client_urls);
    free(self);
    *self_p = NULL;
}

static void learn_client_url(access_t *self, const entry_t *entry)
{
    const char *known = zhashx_lookup(self->client_urls, entry_name(entry).text);
    scan_t value = scan_of(entry->value);
    char *url = text_copy(entry->kind == ENTRY_RETIREMENT ? slice_of("") : scan_str(&value));
    if (known && !known[0])
        free(url);
    else if (url)
        zhashx_update(self->client_urls, entry_name(entry).text, url);
    else
        zhashx_delete(self->client_urls, entry_name(entry).text);
}

static bool awaits_password_change(const login_t *login)
{
    return login->account->name && replies_await(login, "user.passwd");
}

void access_learn(access_t *self, const entry_t *entry)
{
    if (entry->kind == ENTRY_CLIENT_URL || (entry->kind == ENTRY_RETIREMENT && retirement_of(entry).is_gone))
        learn_client_url(self, entry);
    account_t *account;
    account_change_t change = accounts_learn(&self->accounts, entry, &account);
    if (change == ACCOUNT_KEEPS_ALL)
        return;
    self->revocations++;
    LIST_EACH (login_t, login, &account->logins, link) {
        if (change == ACCOUNT_LOST_GRANT)
            engine_review_rights(login->client);
        else if (!awaits_password_change(login))
            login_cut_off(login, account->name ? "the user's password was changed" : "the user was removed");
    }
}

static void log_meter_refusals(access_t *self)
{
    char address[METER_ADDRESS_SIZE];
    const char *cause;
    uint64_t count = meter_take_refusals(address, &cause);
    if (count == 1)
        audit_log(&self->audit, AUDIT_STRANGER, "disconnecting %s: %s", address, cause);
    else if (count > 1)
        audit_log(&self->audit, AUDIT_STRANGER, "disconnecting %" PRIu64 " others and %s: %s", count - 1, address,
                  cause);
}

void access_work(access_t *self, int64_t now_ms)
{
    self->now_ms = now_ms;
    passwords_collect(self);
    if (now_ms >= self->memory_check_ms)
        limits_check_memory(self);
}

int64_t access_deadline(access_t *self)
{
    int64_t deadline_ms = NEVER;
    if ((*self->config.settings)->client_listen) {
        deadline_ms = meter_tick(self->now_ms);
        log_meter_refusals(self);
    }
    int64_t audit_ms = audit_tick(&self->audit, self->now_ms);
    return MIN(MIN(deadline_ms, audit_ms), self->memory_check_ms);
}

void access_connect(access_t *self, peer_t *peer, client_t *client)
{
    if (peer_is_network(peer))
        login_new(self, peer, client);
}

void access_disconnect(access_t *self, const client_t *client)
{
    login_t *login = login_find(self, client);
    if (login)
        login_destroy(login);
}

static bool admit_from_user(login_t *login, command_t *command)
{
    if (command->request >= REPLIES_FIRST_OWN_NUMBER) {
        login_cut_off(login, "it sent a request number above 2^63 - 1");
        return false;
    }
    if (command->verb == VERB_FRAGMENT) {
        limits_take_fragment(login, command);
        return false;
    }
    if (!limits_count_command(login, command))
        return false;
    zjms_err_t err = rules_check(login, command);
    if (err != ZJMS_OK)
        engine_refuse(login_engine(login), login->client, command, err);
    return err == ZJMS_OK;
}

bool access_admit(access_t *self, peer_t *peer, client_t *client, command_t *command)
{
    login_t *login = login_find(self, client);
    if (!login && (command->verb != VERB_LOGIN || engine_client_is_greeted(client)))
        return true;
    if (!login)
        login = login_new(self, peer, client);
    if (login->stage == LOGIN_ACCEPTED)
        return admit_from_user(login, command);
    if (login->stage != LOGIN_AWAITED) {
        login_cut_off(login, "it sent a command before it had logged in");
    } else if (command->verb == VERB_LOGIN) {
        login_begin(login, command);
    } else {
        login->request = command->request;
        login_finish(login, "", NULL, error_set(ZJMS_EPROTOCOL, "the first command on this port must be LOGIN"));
    }
    return false;
}

/* This host comes first. */
static void print_urls(const access_t *self, buffer_t *out)
{
    const char *own = (*self->config.settings)->client_advertise;
    if (own)
        buffer_printf(out, "%s", own);
    for (const char *url = zhashx_first(self->client_urls); url; url = zhashx_next(self->client_urls)) {
        /* Its own entry goes on with its standbys. */
        if (own && slice_starts_with(slice_of(url), own) && url[strlen(own)] == ',')
            url += strlen(own) + strlen(", ");
        if (url[0] && !text_equals(url, own))
            buffer_printf(out, "%s%s", out->size > 0 ? ", " : "", url);
    }
}

static void pack_client_settings(const access_t *self, buffer_t *out)
{
    buffer_t urls = {0};
    print_urls(self, &urls);
    bool can_connect = urls.size > 0 && self->config.server_key[0];
    pack_array(out, can_connect);
    if (can_connect) {
        pack_map(out, 2);
        pack_text(out, "url");
        pack_str(out, buffer_slice(&urls));
        pack_text(out, "server_key");
        pack_text(out, self->config.server_key);
    }
    buffer_free(&urls);
}

/* With no destination, a right counts if the user has it on any. */
static void pack_rights(const login_t *login, slice_t destination, buffer_t *out)
{
    pack_array(out, 1);
    pack_map(out, 1 + RIGHT_COUNT);
    pack_text(out, "system");
    pack_bool(out, !login || account_manages_system(login->account));
    for (right_t right = 0; right < RIGHT_COUNT; right++) {
        pack_text(out, right_name(right));
        pack_bool(out, !login || (destination.data ? rights_allow(login, right, destination)
                                                   : zhashx_size(login->account->grants[right]) > 0));
    }
}

bool access_handle_admin(access_t *self, peer_t *peer, client_t *client, const command_t *command)
{
    scan_t fields = command->fields;
    slice_t action = scan_str(&fields), arguments = scan_skip(&fields, 1);
    bool lists = slice_is(action, "user.list"), asks_rights = slice_is(action, "user.rights");
    if (lists || asks_rights || slice_is(action, "user.settings")) {
        buffer_t *out = command->request != 0 ? peer_send_buffer(peer) : NULL;
        if (out)
            reply_pack(out, command->request, 1);
        if (out && lists)
            accounts_pack_rows(&self->accounts, out);
        else if (out && asks_rights)
            pack_rights(login_find(self, client), arguments_text(arguments, "destination"), out);
        else if (out)
            pack_client_settings(self, out);
        return true;
    }
    if (!users_have_action(action))
        return false;
    if (!login_find(self, client))
        admin_act_log(self, peer_address(peer).text, action, arguments);
    zjms_err_t err = slice_is(action, "user.add") || slice_is(action, "user.passwd")
                         ? passwords_set(self, peer, command->request, action, arguments)
                         : naming_request(*self->config.naming, peer_number(peer), command->request, action, arguments);
    if (err != ZJMS_OK && command->request != 0)
        reply_pack_error(peer_send_buffer(peer), command->request, err, zjms_error_detail());
    return true;
}

bool access_allows(const access_t *self, const client_t *client, right_t right, slice_t destination)
{
    const login_t *login = login_find(self, client);
    return !login || rights_allow(login, right, destination);
}

bool access_manages_system(const access_t *self, const client_t *client)
{
    const login_t *login = login_find(self, client);
    return !login || (login->stage == LOGIN_ACCEPTED && account_manages_system(login->account));
}

uint64_t access_revocations(const access_t *self)
{
    return self->revocations;
}

uint64_t *access_temporary_count(const access_t *self, const client_t *client)
{
    return &login_find(self, client)->account->temporaries;
}
