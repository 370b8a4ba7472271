#include "store/postgresql/lease.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/thread.h"
#include "store/postgresql/admission.h"
#include "store/postgresql/tables.h"
#include "store/postgresql/term.h"

enum {
    RENEWALS_PER_TIMEOUT = 6,
    LONGEST_PAUSE_MS = 500,
    RECONNECT_MS = 200,
    /* After an outage the last holder goes first, so that the programs on its machine can carry on. */
    FIRST_TURN_MS = 1000,
    LEAST_PATIENCE_MS = 3000,
    STARTING_PATIENCE_MS = 30000, /* for making the tables */
    RELEASE_PATIENCE_MS = 3000,
    REFUSALS_TO_GIVE_UP = 2,
};

bool lease_fences = true;

struct lease {
    char *conninfo_text, *host_name, *home, *dispatcher, *client_url, *membership;
    uid128_t served;
    conninfo_t conninfo;
    int64_t timeout_ms;
    bool (*announce)(void *user, int64_t deadline_ms);
    void *user;
    int wake_fd;
    int control_fd;
    pthread_t thread;
    bool has_thread;
    uint64_t last_sequence;

    _Atomic int64_t deadline_ms; /* 0 outside a term */
    atomic_bool is_in_use;       /* from lease_begin_term until lease_stand_by */
    atomic_bool has_failed_session;
    atomic_bool must_release;
    _Atomic int64_t stopped_ms; /* NEVER until lease_destroy */
    _Atomic uint64_t report_version;

    /* Only the lease's thread uses these, and only it changes those below. */
    sql_t sql;
    bool is_renewing;
    bool may_add_host;
    bool is_admitted;
    bool has_failed_to_connect;
    int64_t take_after_ms;
    uid_text_t process;
    unsigned attempts;

    pthread_mutex_t mutex;
    term_t term;
    uint64_t id;
    lease_report_t report;
};

bool lease_is_held(lease_t *self)
{
    int64_t deadline_ms = self->deadline_ms;
    while (lease_fences && deadline_ms != 0 && deadline_ms <= clock_boot_ms())
        if (atomic_compare_exchange_weak(&self->deadline_ms, &deadline_ms, 0))
            return false;
    return deadline_ms != 0;
}

bool lease_begin_term(lease_t *self)
{
    if (!lease_is_held(self))
        return false;
    /* Look again, since the lease's thread may have seen the term end before it saw this. */
    self->is_in_use = true;
    bool is_held = lease_is_held(self);
    self->is_in_use = is_held;
    return is_held;
}

int64_t lease_deadline(const lease_t *self)
{
    return lease_fences ? self->deadline_ms : NEVER;
}

void lease_end_term(lease_t *self)
{
    self->deadline_ms = 0;
    eventfd_write(self->wake_fd, 1);
}

void lease_note_failed_session(lease_t *self)
{
    self->has_failed_session = true;
}

bool lease_has_failed_session(const lease_t *self)
{
    return self->has_failed_session;
}

/* The margin covers clocks that run at different rates, and commands that are just leaving. */
static int64_t deadline_from(const lease_t *self, int64_t asked_ms)
{
    return asked_ms + self->timeout_ms - self->timeout_ms / 10;
}

static bool announce(const lease_t *self, int64_t deadline_ms)
{
    return !self->announce || !lease_fences || self->announce(self->user, deadline_ms);
}

static void publish(lease_t *self, lease_report_t *report)
{
    snprintf(report->store, sizeof report->store, "%s", self->conninfo.place);
    const lease_report_t *old = &self->report;
    if (strcmp(old->store, report->store) == 0 && strcmp(old->active, report->active) == 0 &&
        strcmp(old->standbys, report->standbys) == 0 && strcmp(old->standby_urls, report->standby_urls) == 0 &&
        strcmp(old->problem, report->problem) == 0 && old->has_synchronous_standby == report->has_synchronous_standby)
        return;
    pthread_mutex_lock(&self->mutex);
    self->report = *report;
    self->report_version++;
    pthread_mutex_unlock(&self->mutex);
    eventfd_write(self->wake_fd, 1);
}

/* While the server names a synchronous standby, no commit succeeds without one. */
static void ask_for_report(lease_t *self)
{
    sql_send(
        &self->sql,
        "SELECT CASE WHEN lease.expires > now.ms THEN lease.dispatcher END, others.names, others.count,"
        " current_setting('synchronous_standby_names') <> '', CASE WHEN octet_length(others.urls) < $3 THEN "
        "others.urls END"
        " FROM zjms_leases AS lease, (SELECT " DATABASE_CLOCK_MS " AS ms) AS now, LATERAL"
        " (SELECT string_agg(dispatcher, ', ' ORDER BY dispatcher) AS names, count(*),"
        " string_agg(DISTINCT client_url, ', ') FILTER (WHERE client_url NOT IN ('', $2)) AS urls FROM zjms_standbys"
        " WHERE host = $1 AND expires > now.ms) AS others WHERE lease.host = $1",
        PARAMETERS(NUMBER(self->term.host), TEXT(self->client_url), NUMBER(LEASE_STANDBYS_SIZE)));
}

static void take_report(lease_t *self)
{
    sql_rows_t rows = sql_take(&self->sql);
    if (sql_rows_next(&rows)) {
        lease_report_t report = {.standby_count = (uint32_t)sql_number(&rows, 2),
                                 .has_synchronous_standby = sql_number(&rows, 3) != 0};
        slice_t active = sql_bytes(&rows, 0), standbys = sql_bytes(&rows, 1);
        snprintf(report.active, sizeof report.active, "%.*s", SLICE_ARGS(active));
        snprintf(report.standbys, sizeof report.standbys, "%.*s", SLICE_ARGS(standbys));
        snprintf(report.standby_urls, sizeof report.standby_urls, "%.*s", SLICE_ARGS(sql_bytes(&rows, 4)));
        publish(self, &report);
    }
    sql_rows_free(&rows);
}

static zjms_err_t open_host(lease_t *self, int64_t *host)
{
    zjms_err_t err = admission_find_host(&self->sql, self->host_name, self->may_add_host, host);
    if (err != ZJMS_OK || self->is_admitted)
        return err;
    return admission_check(
        &self->sql, *host,
        &(lease_config_t){
            .host = self->host_name, .home = self->home, .membership = self->membership, .served = self->served});
}

/* A stop lets the step end first, because only a connection that is still open can release what the step took. */
static bool should_stop(void *user)
{
    lease_t *self = user;
    return self->is_renewing ? !lease_is_held(self)
                             : clock_boot_ms() >= time_after(self->stopped_ms, RELEASE_PATIENCE_MS);
}

static zjms_err_t connect_to_database(lease_t *self)
{
    char name[64];
    snprintf(name, sizeof name, SESSION_PREFIX "%s lease", self->process.text);
    int64_t host = NEVER;
    self->sql.patience_ms = MAX(self->timeout_ms, LEAST_PATIENCE_MS);
    /* An address that is listed earlier, and has gone silent, would take longer than the lease has left. */
    bool returns = self->is_renewing && !self->has_failed_to_connect;
    self->has_failed_to_connect = true;
    zjms_err_t err = sql_connect(&self->sql, returns ? &self->term.server : NULL, name);
    /* A session that waits for the synchronous standby never notices that it was abandoned. */
    if (self->report.problem[0])
        tables_end_sessions(&self->sql, name);
    if (self->may_add_host)
        self->sql.patience_ms = STARTING_PATIENCE_MS;
    if (err == ZJMS_OK)
        err = open_host(self, &host);
    self->sql.patience_ms = MAX(self->timeout_ms, LEAST_PATIENCE_MS);
    sql_fail(&self->sql, err);
    sql_send(&self->sql, "LISTEN zjms_leases", NO_PARAMETERS);
    if ((err = sql_commit(&self->sql)) != ZJMS_OK)
        return err;
    self->may_add_host = false;
    self->is_admitted = true;
    self->has_failed_to_connect = false;
    pthread_mutex_lock(&self->mutex);
    self->term.host = host;
    self->term.server = sql_server(&self->sql);
    pthread_mutex_unlock(&self->mutex);
    return ZJMS_OK;
}

static void renew(lease_t *self)
{
    int64_t asked_ms = clock_boot_ms();
    sql_send(&self->sql,
             "UPDATE zjms_leases SET expires = " DATABASE_CLOCK_MS " + $3 WHERE host = $1 AND holder = $2"
             " RETURNING host",
             PARAMETERS(NUMBER(self->term.host), TEXT(self->term.holder), NUMBER(self->timeout_ms)));
    ask_for_report(self);
    if (sql_commit(&self->sql) != ZJMS_OK)
        return;
    int64_t deadline_ms = self->deadline_ms;
    if (sql_take_number(&self->sql) == NEVER && lease_fences)
        lease_end_term(self);
    else if (deadline_ms != 0 && announce(self, deadline_from(self, asked_ms)) && lease_is_held(self))
        atomic_compare_exchange_strong(&self->deadline_ms, &deadline_ms, deadline_from(self, asked_ms));
    take_report(self);
}

/* Changing the host's row waits for the last holder's open write, and makes its later ones fail. */
static void take(lease_t *self)
{
    sql_t *sql = &self->sql;
    char holder[sizeof self->term.holder];
    snprintf(holder, sizeof holder, "%s/%u", self->process.text, ++self->attempts);
    int64_t asked_ms = clock_boot_ms();
    sql_send(
        sql,
        "WITH taken AS (UPDATE zjms_leases SET holder = $2, home = $3, dispatcher = $4, membership = $6,"
        " expires = " DATABASE_CLOCK_MS " + $5 WHERE host = $1 AND (home = $3 OR expires <= " DATABASE_CLOCK_MS
        ") RETURNING host), promoted AS (DELETE FROM zjms_standbys WHERE (host, home) IN (SELECT host, home"
        " FROM zjms_standbys WHERE host IN (SELECT host FROM taken) AND (home = $3 OR expires <= " DATABASE_CLOCK_MS
        ") FOR UPDATE SKIP LOCKED)) UPDATE zjms_hosts SET holder = $2, epoch = epoch + 1"
        " WHERE host IN (SELECT host FROM taken) RETURNING made",
        PARAMETERS(NUMBER(self->term.host), TEXT(holder), TEXT(self->home), TEXT(self->dispatcher),
                   NUMBER(self->timeout_ms), TEXT(self->membership)));
    ask_for_report(self);
    if (sql_commit(sql) != ZJMS_OK)
        return;
    int64_t made = sql_take_number(sql);
    bool is_taken = made != NEVER && announce(self, deadline_from(self, asked_ms)) &&
                    deadline_from(self, asked_ms) > clock_boot_ms();
    take_report(self);
    if (!is_taken)
        return;
    pthread_mutex_lock(&self->mutex);
    memcpy(self->term.holder, holder, sizeof holder);
    self->id = (uint64_t)made;
    pthread_mutex_unlock(&self->mutex);
    self->deadline_ms = deadline_from(self, asked_ms);
    eventfd_write(self->wake_fd, 1);
}

static void note_standby(lease_t *self)
{
    sql_send(&self->sql,
             "INSERT INTO zjms_standbys VALUES ($1, $2, $3, " DATABASE_CLOCK_MS " + $4, $5)"
             " ON CONFLICT (host, home) DO UPDATE SET dispatcher = $3, expires = excluded.expires, client_url = $5",
             PARAMETERS(NUMBER(self->term.host), TEXT(self->home), TEXT(self->dispatcher), NUMBER(self->timeout_ms),
                        TEXT(self->client_url)));
    ask_for_report(self);
    sql_commit(&self->sql);
    take_report(self);
}

/* Returns when the lease may next be free. */
static int64_t compete(lease_t *self)
{
    sql_rows_t rows = sql_query(&self->sql,
                                "SELECT expires - " DATABASE_CLOCK_MS ", holder, home IS NOT DISTINCT FROM $2"
                                " FROM zjms_leases WHERE host = $1",
                                PARAMETERS(NUMBER(self->term.host), TEXT(self->home)));
    if (!sql_rows_next(&rows)) {
        sql_fail(&self->sql,
                 error_set(ZJMS_EIO, "the host %s has gone from %s", self->host_name, self->conninfo.place));
        sql_rows_free(&rows);
        return NEVER;
    }
    int64_t now_ms = clock_boot_ms();
    int64_t free_ms = sql_number(&rows, 2) ? now_ms : MAX(now_ms + sql_number(&rows, 0), self->take_after_ms);
    char sessions[64];
    slice_t holder = sql_bytes(&rows, 1);
    snprintf(sessions, sizeof sessions, SESSION_PREFIX "%.*s ", UID_TEXT_SIZE, holder.data ? holder.data : "");
    if (free_ms <= now_ms && holder.data)
        tables_end_sessions(&self->sql, sessions);
    sql_rows_free(&rows);
    if (free_ms <= now_ms)
        take(self);
    else
        note_standby(self);
    return lease_is_held(self) ? NEVER : free_ms;
}

/* A write that was abandoned on a silent link keeps the host's row locked, and nobody else would know whose it is. */
static void release(lease_t *self)
{
    char store_session[64];
    snprintf(store_session, sizeof store_session, SESSION_PREFIX "%s store", self->process.text);
    tables_end_sessions(&self->sql, store_session);
    sql_send(&self->sql,
             "WITH released AS (UPDATE zjms_leases SET holder = NULL, home = NULL, expires = 0"
             " WHERE host = $1 AND holder = $2 RETURNING host) SELECT pg_notify('zjms_leases', '') FROM released",
             PARAMETERS(NUMBER(self->term.host), TEXT(self->term.holder)));
    sql_send(&self->sql, "DELETE FROM zjms_standbys WHERE host = $1 AND home = $2",
             PARAMETERS(NUMBER(self->term.host), TEXT(self->home)));
    sql_commit(&self->sql);
}

static int64_t period_ms(const lease_t *self)
{
    return MIN(self->timeout_ms / RENEWALS_PER_TIMEOUT, LONGEST_PAUSE_MS);
}

/* Returns when to take the next. */
static int64_t take_step(lease_t *self)
{
    int64_t next_ms = clock_boot_ms() + period_ms(self);
    self->is_renewing = lease_is_held(self);
    bool was_away = self->report.problem[0];
    if (!sql_is_connected(&self->sql) && connect_to_database(self) == ZJMS_OK && was_away)
        self->take_after_ms = clock_boot_ms() + MIN(FIRST_TURN_MS, self->timeout_ms);
    if (atomic_exchange(&self->must_release, false)) {
        release(self);
        self->take_after_ms = clock_boot_ms() + FIRST_TURN_MS;
    } else if (self->is_renewing) {
        renew(self);
    } else if (!self->is_in_use && !self->must_release) {
        next_ms = MIN(next_ms, compete(self));
    }
    if (sql_is_connected(&self->sql))
        return next_ms;
    lease_report_t report = {0};
    snprintf(report.problem, sizeof report.problem, "%s", self->sql.failure.detail);
    publish(self, &report);
    return was_away ? clock_boot_ms() + RECONNECT_MS : 0;
}

static void *keep(void *user)
{
    lease_t *self = user;
    for (int64_t next_ms = lease_is_held(self) ? clock_boot_ms() + period_ms(self) : 0;;) {
        sql_await_notice(&self->sql, self->control_fd, next_ms);
        eventfd_read(self->control_fd, &(eventfd_t){0});
        if (self->stopped_ms != NEVER)
            return NULL;
        next_ms = take_step(self);
    }
}

/* A connection that is cut or ended can look like one that is refused, but only a refusal happens again. */
static zjms_err_t try_first(lease_t *self)
{
    zjms_err_t err;
    for (int tries = 1;; tries++) {
        take_step(self);
        if ((err = sql_status(&self->sql)) != ZJMS_EIO || !sql_was_refused(&self->sql))
            break;
        if (tries == REFUSALS_TO_GIVE_UP)
            return ZJMS_ECONFIG;
    }
    return err == ZJMS_EIO || err == ZJMS_EFULL ? ZJMS_OK : err;
}

static zjms_err_t start(lease_t *self, const lease_config_t *config)
{
    if (!(self->conninfo_text = strdup(config->conninfo)) || !(self->host_name = strdup(config->host)) ||
        !(self->home = strdup(config->home)) || !(self->dispatcher = strdup(config->dispatcher)) ||
        !(self->membership = strdup(config->membership)) || !(self->client_url = strdup(config->client_url)))
        return error_no_memory();
    if ((self->control_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_from_errno(errno, "cannot set up the lease");
    uid128_t process = {0};
    zjms_err_t err = uid_random(&process);
    self->process = uid_text(process);
    if (err == ZJMS_OK)
        err = conninfo_parse(self->conninfo_text, &self->conninfo);
    if (err == ZJMS_OK)
        err = try_first(self);
    if (err == ZJMS_OK)
        err = thread_start("zjms-lease", keep, self, &self->thread);
    self->has_thread = err == ZJMS_OK;
    return err;
}

zjms_err_t lease_new(const lease_config_t *config, lease_t **self_p)
{
    lease_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (lease_t){.timeout_ms = config->timeout_ms,
                      .announce = config->announce,
                      .user = config->user,
                      .wake_fd = config->wake_fd,
                      .control_fd = -1,
                      .stopped_ms = NEVER,
                      .sql = {.conninfo = &self->conninfo, .should_stop = should_stop, .user = self},
                      .may_add_host = config->may_add_host,
                      .served = config->served,
                      .mutex = PTHREAD_MUTEX_INITIALIZER,
                      .term = {.conninfo = &self->conninfo, .timeout_ms = config->timeout_ms}};
    failure_t outcome;
    error_save(&outcome, start(self, config));
    if (outcome.code != ZJMS_OK)
        lease_destroy(self_p);
    return error_restore(&outcome);
}

void lease_destroy(lease_t **self_p)
{
    lease_t *self = *self_p;
    if (!self)
        return;
    self->stopped_ms = clock_boot_ms();
    if (self->has_thread) {
        eventfd_write(self->control_fd, 1);
        pthread_join(self->thread, NULL);
    }
    self->sql.should_stop = NULL;
    self->sql.patience_ms = RELEASE_PATIENCE_MS;
    if (sql_is_connected(&self->sql))
        release(self);
    sql_close(&self->sql);
    if (self->control_fd >= 0)
        close(self->control_fd);
    free(self->conninfo_text);
    free(self->host_name);
    free(self->home);
    free(self->dispatcher);
    free(self->client_url);
    free(self->membership);
    free(self);
    *self_p = NULL;
}

void lease_stand_by(lease_t *self)
{
    self->must_release = lease_is_held(self);
    self->deadline_ms = 0;
    self->has_failed_session = false;
    self->is_in_use = false;
    eventfd_write(self->control_fd, 1);
}

lease_report_t lease_report(lease_t *self)
{
    pthread_mutex_lock(&self->mutex);
    lease_report_t report = self->report;
    pthread_mutex_unlock(&self->mutex);
    return report;
}

uint64_t lease_id(lease_t *self)
{
    pthread_mutex_lock(&self->mutex);
    uint64_t id = self->id;
    pthread_mutex_unlock(&self->mutex);
    return id;
}

uint64_t lease_report_version(const lease_t *self)
{
    return self->report_version;
}

term_t lease_term(lease_t *self)
{
    pthread_mutex_lock(&self->mutex);
    term_t term = self->term;
    pthread_mutex_unlock(&self->mutex);
    return term;
}

uint64_t *lease_last_sequence(lease_t *self)
{
    return &self->last_sequence;
}
