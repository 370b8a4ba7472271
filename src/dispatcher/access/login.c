/* A link's way from its first command to being a user's, and its end. */
#include "dispatcher/access/state.h"

#include "base/numbers.h"
#include "dispatcher/access/rejects.h"
#include "dispatcher/access/rights.h"
#include "dispatcher/os/descriptors.h"

login_t *login_new(access_t *access, peer_t *peer, client_t *client)
{
    peer_address_t address = peer_address(peer);
    login_t *self = must_have(calloc(1, sizeof *self + strlen(address.text) + 1));
    *self = (login_t){.access = access, .key = (uintptr_t)client, .peer = peer, .client = client};
    memcpy(self->address, address.text, strlen(address.text) + 1);
    list_init(&self->followed);
    zhashx_insert(access->logins, &self->key, self);
    peer_review_output(peer, replies_review, self);
    return self;
}

static void leave_account(login_t *self)
{
    bool was_accepted = self->stage == LOGIN_ACCEPTED;
    self->stage = LOGIN_ENDED;
    list_remove(&self->link);
    buffer_free(&self->fragments);
    rejects_free(self);
    if (!was_accepted)
        return;
    limits_measure(self);
    self->account->pending_requests -= self->pending_requests;
    self->account->login_count--;
    self->access->accepted_count--;
}

void login_destroy(login_t *self)
{
    leave_account(self);
    peer_review_output(self->peer, NULL, NULL);
    engine_client_set_user(self->client, NULL);
    for (list_t *request; (request = self->followed.next) != &self->followed; free(request))
        list_remove(request);
    zhashx_delete(self->access->logins, &self->key);
    free(self);
}

void login_cut_off(login_t *self, const char *cause)
{
    if (self->stage == LOGIN_ACCEPTED)
        audit_log(&self->access->audit, AUDIT_REFUSAL, "disconnecting user %s at %s: %s", self->user.name,
                  self->address, cause);
    else
        audit_log(&self->access->audit, AUDIT_STRANGER, "disconnecting %s: %s", self->address, cause);
    leave_account(self);
    peer_drop(self->peer);
}

static zjms_err_t check_room(const login_t *self, const account_t *account)
{
    const settings_t *settings = login_settings(self);
    if (account->login_count >= settings->user_max_connections)
        return error_set(ZJMS_ERESOURCE, "user %s has %zu connections to this host, which is its user_max_connections",
                         account->name, account->login_count);
    if (self->access->accepted_count >= settings->max_clients)
        return error_set(ZJMS_ERESOURCE, "users have %zu connections to this host, which is its max_clients",
                         self->access->accepted_count);
    return descriptors_check_for_user();
}

static zjms_err_t check_for_engine(void *login, right_t right, slice_t destination)
{
    return rights_check(login, right, destination);
}

static void accept_as(login_t *self, account_t *account)
{
    self->stage = LOGIN_ACCEPTED;
    self->account = account;
    list_append(&account->logins, &self->link);
    account->login_count++;
    self->access->accepted_count++;
    self->user = (client_user_t){.max_message_size = login_settings(self)->user_max_message_size,
                                 .max_objects = login_settings(self)->user_max_objects,
                                 .check = check_for_engine,
                                 .login = self};
    snprintf(self->user.name, sizeof self->user.name, "%s", account->name);
    snprintf(self->user.owner, sizeof self->user.owner, "%s/%s", account->name, account->id.text);
    engine_client_set_user(self->client, &self->user);
    char who[sizeof "user  at " + LOGIN_NAME_MOST + sizeof(peer_address_t)];
    snprintf(who, sizeof who, "user %s at %s", self->account->name, self->address);
    engine_client_set_who(self->client, who);
    peer_trust(self->peer);
}

void login_finish(login_t *self, const char *name, account_t *account, zjms_err_t err)
{
    if (err == ZJMS_ESECURITY)
        error_record(0, "the user name or the password is wrong");
    if (err == ZJMS_OK)
        err = check_room(self, account);
    if (err == ZJMS_OK) {
        accept_as(self, account);
        reply_pack(peer_send_buffer(self->peer), self->request, 0);
        return;
    }
    leave_account(self);
    /* A name that no user has may be a password that was typed in the wrong place. */
    bool is_known = accounts_find(&self->access->accounts, slice_of(name));
    audit_log(&self->access->audit, account ? AUDIT_REFUSAL : AUDIT_STRANGER, "refused the login of %s%s at %s: %s",
              is_known ? "user " : "an unknown user", is_known ? name : "", self->address, zjms_error_detail());
    reply_pack_error(peer_send_buffer(self->peer), self->request, err, zjms_error_detail());
}

void login_begin(login_t *self, command_t *command)
{
    slice_t name = scan_str(&command->fields);
    slice_t password = scan_str(&command->fields);
    self->request = command->request;
    self->stage = LOGIN_CHECKING;
    if (command->fields.failed)
        login_finish(self, "", NULL, error_set(ZJMS_EPROTOCOL, "a login needs a user's name and a password, as texts"));
    else if (user_check_name(name) != ZJMS_OK || password.size == 0 || password.size > LOGIN_PASSWORD_MOST)
        login_finish(self, "", NULL, ZJMS_ESECURITY);
    else
        passwords_check(self, name, password);
}
