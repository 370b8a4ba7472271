/*
 * The passwords that wait for the hasher. A login is known by a fast digest of its name, its password and the user's
 * stored hash, under a key that is only in memory. Logins with the same digest share one slow check, and the last
 * digest that passed needs none.
 */
#include "dispatcher/access/state.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "base/utf8.h"
#include "wire/arguments.h"

enum {
    MOST_JOBS = 256,
    MOST_JOBS_OF_ADDRESS = 64,
    /* With more, even the right password must wait. Otherwise its quick answer would allow guessing at full speed. */
    MOST_GUESSES = 4,
    GUESS_PAUSE_MS = 100,
    LEAST_PASSWORD_SIZE = 8,
};

typedef struct {
    hasher_job_t work;
    list_t link;
    char name[LOGIN_NAME_MOST + 1];
    peer_address_t machine;
    crypto_digest_t digest;
    list_t logins;
    /* For a new password. */
    bool adds_user;
    uint64_t peer;
    uint64_t request;
} password_job_t;

static zjms_err_t start_hasher(access_t *access)
{
    if (access->hasher)
        return ZJMS_OK;
    zjms_err_t err = crypto_start("a user's password");
    if (err == ZJMS_OK)
        err = uid_random(&access->digest_key);
    return err != ZJMS_OK ? err : hasher_new(access->config.wake_fd, &access->hasher);
}

static password_job_t *job_new(access_t *access, slice_t name)
{
    password_job_t *job = NEW(password_job_t);
    memcpy(job->name, name.data, name.size);
    list_init(&job->logins);
    list_append(&access->password_jobs, &job->link);
    return job;
}

static peer_address_t machine_of(const login_t *login)
{
    peer_address_t machine;
    const char *port = strrchr(login->address, ':');
    snprintf(machine.text, sizeof machine.text, "%.*s", port ? (int)(port - login->address) : 0, login->address);
    return machine;
}

typedef struct {
    size_t all;
    size_t of_machine;
    size_t guesses;
    password_job_t *same;
} waiting_t;

static waiting_t count_waiting(const access_t *access, const char *machine, const char *name,
                               const crypto_digest_t *digest)
{
    waiting_t waiting = {0};
    LIST_EACH (password_job_t, job, &access->password_jobs, link) {
        if (job->work.makes_hash)
            continue;
        bool is_machines = strcmp(job->machine.text, machine) == 0;
        waiting.all++;
        waiting.of_machine += is_machines;
        waiting.guesses += is_machines && strcmp(job->name, name) == 0;
        if (crypto_digests_equal(&job->digest, digest))
            waiting.same = job;
    }
    return waiting;
}

static crypto_digest_t digest_of_login(const access_t *access, slice_t name, slice_t password)
{
    return crypto_digest(uid_slice(&access->digest_key), (slice_t[]){name, password}, 2);
}

/* With the stored hash in it, a digest stops matching when the password changes. */
static crypto_digest_t digest_with_hash(const access_t *access, crypto_digest_t login, const char *hash)
{
    const slice_t parts[] = {{(const char *)login.bytes, sizeof login.bytes}, slice_of(hash)};
    return crypto_digest(uid_slice(&access->digest_key), parts, COUNT_OF(parts));
}

#define error_busy() error_set(ZJMS_ERESOURCE, "too many passwords are waiting to be checked; try again")

void passwords_check(login_t *login, slice_t name_bytes, slice_t password)
{
    access_t *access = login->access;
    char name[LOGIN_NAME_MOST + 1];
    snprintf(name, sizeof name, "%.*s", SLICE_ARGS(name_bytes));
    zjms_err_t err = start_hasher(access);
    if (err != ZJMS_OK) {
        login_finish(login, name, NULL, err);
        return;
    }
    account_t *account = accounts_find(&access->accounts, name_bytes);
    const char *hash = account ? account->hash : "";
    crypto_digest_t digest = digest_with_hash(access, digest_of_login(access, name_bytes, password), hash);
    peer_address_t machine = machine_of(login);
    waiting_t waiting = count_waiting(access, machine.text, name, &digest);
    bool may_guess = waiting.guesses < MOST_GUESSES;
    /* Once the queue is full, wrong guesses leave no trace in it, so they are counted against the account. */
    bool has_room = waiting.all < MOST_JOBS && waiting.of_machine < MOST_JOBS_OF_ADDRESS;
    if (account && may_guess && access->now_ms >= account->no_quick_login_until_ms &&
        (crypto_digests_equal(&digest, &account->accepted_login) ||
         crypto_digests_equal(&digest, &access->newest_login))) {
        account->accepted_login = digest;
        login_finish(login, name, account, ZJMS_OK);
    } else if (waiting.same) {
        list_append(&waiting.same->logins, &login->link);
    } else if (!may_guess || !has_room) {
        if (account && may_guess)
            account->no_quick_login_until_ms = access->now_ms + GUESS_PAUSE_MS;
        login_finish(login, name, NULL, error_busy());
    } else {
        password_job_t *job = job_new(access, name_bytes);
        job->machine = machine;
        job->digest = digest;
        snprintf(job->work.hash, sizeof job->work.hash, "%s", hash);
        list_append(&job->logins, &login->link);
        hasher_add(access->hasher, &job->work, password);
    }
}

static void finish_check(access_t *access, password_job_t *job)
{
    account_t *account = accounts_find(&access->accounts, slice_of(job->name));
    zjms_err_t err = job->work.result;
    /* The user may have been removed, or given another password, during the check. */
    if (err == ZJMS_OK && (!account || strcmp(account->hash, job->work.hash) != 0))
        err = ZJMS_ESECURITY;
    if (err == ZJMS_OK)
        account->accepted_login = job->digest;
    for (login_t *login; (login = LIST_FRONT(&job->logins, login_t, link));)
        login_finish(login, job->name, err == ZJMS_OK ? account : NULL, err == ZJMS_ENOMEM ? error_busy() : err);
}

zjms_err_t passwords_set(access_t *access, peer_t *peer, uint64_t request, slice_t action, slice_t arguments)
{
    slice_t name = arguments_text(arguments, "name"), password = arguments_text(arguments, "password");
    zjms_err_t err = user_check_name(name);
    if (err != ZJMS_OK)
        return err;
    if (password.size < LEAST_PASSWORD_SIZE || password.size > LOGIN_PASSWORD_MOST || !utf8_is_printable(password))
        return error_set(ZJMS_EINVAL, "a password is %d to %d bytes of UTF-8 with no control characters",
                         LEAST_PASSWORD_SIZE, LOGIN_PASSWORD_MOST);
    if ((err = start_hasher(access)) != ZJMS_OK)
        return err;
    size_t waiting = 0;
    LIST_EACH (password_job_t, job, &access->password_jobs, link)
        waiting += job->work.makes_hash;
    if (waiting >= MOST_JOBS_OF_ADDRESS)
        return error_busy();
    password_job_t *job = job_new(access, name);
    job->work.makes_hash = true;
    job->digest = digest_of_login(access, name, password);
    job->adds_user = slice_is(action, "user.add");
    job->peer = peer_number(peer);
    job->request = request;
    hasher_add(access->hasher, &job->work, password);
    return ZJMS_OK;
}

static void finish_setting(access_t *access, const password_job_t *job)
{
    uid128_t id = {0};
    zjms_err_t err = job->work.result == ZJMS_OK ? uid_random(&id) : error_no_memory();
    access->newest_login = digest_with_hash(access, job->digest, job->work.hash);
    buffer_t packed = {0};
    pack_map(&packed, 3);
    pack_text(&packed, "name");
    pack_text(&packed, job->name);
    pack_text(&packed, "id");
    pack_uid(&packed, id);
    pack_text(&packed, "hash");
    pack_text(&packed, job->work.hash);
    if (err == ZJMS_OK)
        err = packed.failed
                  ? error_no_memory()
                  : naming_request(*access->config.naming, job->peer, job->request,
                                   slice_of(job->adds_user ? "user.add" : "user.passwd"), buffer_slice(&packed));
    buffer_free(&packed);
    peer_t *peer =
        err == ZJMS_OK || job->request == 0 ? NULL : access->config.find_peer(access->config.user, job->peer);
    if (peer)
        reply_pack_error(peer_send_buffer(peer), job->request, err, zjms_error_detail());
}

static void job_destroy(password_job_t *job)
{
    list_remove(&job->link);
    explicit_bzero(job, sizeof *job);
    free(job);
}

void passwords_collect(access_t *access)
{
    for (hasher_job_t *work; !list_is_empty(&access->password_jobs) && (work = hasher_take(access->hasher));) {
        password_job_t *job = CONTAINER_OF(work, password_job_t, work);
        if (work->makes_hash)
            finish_setting(access, job);
        else
            finish_check(access, job);
        job_destroy(job);
    }
}

void passwords_free(access_t *access)
{
    hasher_destroy(&access->hasher);
    LIST_EACH (password_job_t, job, &access->password_jobs, link)
        job_destroy(job);
}
