/* The private state of this folder. */
#ifndef DISPATCHER_ACCESS_STATE_H
#define DISPATCHER_ACCESS_STATE_H

#include "dispatcher/access/access.h"
#include "dispatcher/access/account.h"
#include "dispatcher/access/audit.h"
#include "dispatcher/access/hasher.h"
#include "queue/util/memory.h"

typedef enum { LOGIN_AWAITED, LOGIN_CHECKING, LOGIN_ACCEPTED, LOGIN_ENDED } login_stage_t;

/* A link that must log in, or has begun to. */
typedef struct {
    access_t *access;
    uint64_t key;
    peer_t *peer;
    client_t *client;
    login_stage_t stage;
    list_t link;        /* among those that wait for one check of a password, and then in its account */
    uint64_t request;   /* of its VERB_LOGIN */
    account_t *account; /* once it is accepted */
    client_user_t user;
    uid128_t connection; /* the id that it has proved to be its own */

    buffer_t fragments;
    uint64_t frame_size; /* what the fragments will come to */
    bool is_in_whole_frame;
    list_t followed; /* see replies.c */
    unsigned followed_count;
    zhashx_t *deliveries; /* see rejects.h; NULL until it is needed */
    uint64_t digests_size;

    /* Its part of the account's totals. */
    client_usage_t usage;
    unsigned counted_followed;
    uint64_t checked_transactions; /* open at its last command; a reply updates `usage` in between */
    uint64_t pending_requests;
    uint64_t progress; /* the bytes written to it and fragments read from it, when last measured */
    int64_t progress_ms;
    char address[];
} login_t;

struct access {
    access_config_t config;
    accounts_t accounts;
    zhashx_t *client_urls; /* by host id; an empty text for a host that is retired */
    zhashx_t *logins;
    size_t accepted_count;
    uint64_t revocations;
    audit_t audit;
    int64_t now_ms;
    int64_t memory_check_ms;
    uint64_t last_followed;

    hasher_t *hasher; /* started when first needed */
    uid128_t digest_key;
    crypto_digest_t newest_login; /* of the last password that was set here, which so needs no slow check */
    list_t password_jobs;
};

static inline login_t *login_find(const access_t *self, const client_t *client)
{
    return zhashx_size(self->logins) > 0 ? map_find_number(self->logins, (uintptr_t)client) : NULL;
}

static inline const settings_t *login_settings(const login_t *login)
{
    return *login->access->config.settings;
}

static inline engine_t *login_engine(const login_t *login)
{
    return *login->access->config.engine;
}

/* login.c */
login_t *login_new(access_t *access, peer_t *peer, client_t *client);
void login_destroy(login_t *self);
void login_begin(login_t *self, command_t *command);
/* Answer a login whose password has been checked. `account` is NULL unless the password was right. */
void login_finish(login_t *self, const char *name, account_t *account, zjms_err_t err);
/* Close its link, and log why. */
void login_cut_off(login_t *self, const char *cause);

/* passwords.c */
/* It calls login_finish, now or later. */
void passwords_check(login_t *login, slice_t name, slice_t password);
/* Hash the `password` of a user.add or user.passwd, and then give the action to the directory. */
zjms_err_t passwords_set(access_t *access, peer_t *peer, uint64_t request, slice_t action, slice_t arguments);
void passwords_collect(access_t *access);
void passwords_free(access_t *access);

/* limits.c */
uint64_t limits_message_size(const login_t *login);
/* Bring the account's totals up to date with what the engine holds for this link. */
void limits_measure(login_t *login);
zjms_err_t limits_check_count(const login_t *login, uint64_t count, const char *what);
/* Call before a command that makes this queue if it does not exist. */
zjms_err_t limits_count_queue(login_t *login, slice_t queue);
/* Count a command, and return false if that has ended the link. */
bool limits_count_command(login_t *login, const command_t *command);
void limits_take_fragment(login_t *login, command_t *command);
/* Ask for a check of the memory that each user holds. */
void limits_watch_memory(access_t *access);
void limits_check_memory(access_t *access);
/* How much may wait for this link before it is congested, so that honest links keep their user within its limit. */
size_t limits_share(const login_t *login);

/* replies.c */
#define REPLIES_FIRST_OWN_NUMBER ((uint64_t)1 << 63)
typedef bool row_filter_fn(const login_t *login, slice_t row);
/* Follow a request to its reply, and count it meanwhile. Either of `filter` and `act` may be NULL. The failure of an
 * `act` is logged. */
zjms_err_t replies_expect(login_t *login, command_t *command, row_filter_fn *filter, const char *act);
bool replies_await(const login_t *login, const char *act);
peer_review_fn replies_review;

#endif
