/*
 * With a store in PostgreSQL, a dispatcher serves only while it holds the host's lease. Each term of the lease is one
 * incarnation. Between them it is a standby, which has no engine and listens to no client and no host.
 */
#include "dispatcher/dispatcher_state.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "dispatcher/preflight.h"
#include "link/os/curve.h"
#include "registry/standby.h"
#include "store/util/checksum.h"
#include "store/util/clock_anchor.h"

typedef enum { ROLE_WAITING, ROLE_STARTING, ROLE_SERVING } role_t;

/* This process has the lock in that file, so any earlier one that had it during this boot is dead. */
static void name_home(const dispatcher_t *self, char *name, size_t size)
{
    struct stat locks;
    uid128_t boot = clock_anchor_of_this_boot().boot;
    if (fstat(self->home->probe_fd, &locks) != 0 || uid_is_none(boot)) {
        locks = (struct stat){0};
        uid_random(&boot);
    }
    snprintf(name, size, "%s/%" PRIu64 "/%" PRIu64, uid_text(boot).text, (uint64_t)locks.st_dev,
             (uint64_t)locks.st_ino);
}

static void name_dispatcher(const dispatcher_t *self, char name[LEASE_DISPATCHER_SIZE])
{
    const settings_t *settings = self->settings;
    char machine[65] = "";
    gethostname(machine, sizeof machine - 1);
    if (settings->listen || settings->client_listen)
        snprintf(name, LEASE_DISPATCHER_SIZE, "%s",
                 settings->listen ? settings->advertise : settings->client_advertise);
    else
        snprintf(name, LEASE_DISPATCHER_SIZE, "%s:%.250s", machine, self->home->path);
}

/* A checksum tells keys apart, and gives nothing of them away. */
static zjms_err_t name_membership(const settings_t *settings, char *name, size_t size)
{
    snprintf(name, size, "no group");
    if (!settings->listen)
        return ZJMS_OK;
    curve_key_t key;
    zjms_err_t err = curve_key_load(settings->key_file, &key);
    if (err == ZJMS_OK)
        snprintf(name, size, "the group %s with key %08" PRIx32, settings->group,
                 checksum_bytes(0, slice_of(key.public_text)));
    curve_key_wipe(&key);
    return err;
}

/* Removing host.id makes a home forget this too. */
static uid128_t read_served(const home_t *home)
{
    buffer_t text = {0};
    uid128_t served;
    bool is_known = !uid_is_none(home_host(home)) &&
                    home_read_file(home, POSTGRESQL_SERVED, UID_TEXT_SIZE, &text) == ZJMS_OK &&
                    uid_parse(buffer_slice(&text), &served);
    buffer_free(&text);
    return is_known ? served : (uid128_t){0};
}

void failover_note_served(const dispatcher_t *self)
{
    uid128_t identity = store_host(self->storage.store);
    if (self->lease && !uid_equals(read_served(self->home), identity) &&
        home_write_file(self->home, POSTGRESQL_SERVED, slice_of(uid_text(identity).text), false) != ZJMS_OK)
        log_warning("%s", zjms_error_detail());
}

static bool holds_lease(void *lease)
{
    return lease_is_held(lease);
}

static bool announce_deadline(void *home, int64_t deadline_ms)
{
    return home_set_generation(home, HOME_LEASE_DEADLINE, (uint64_t)deadline_ms) == ZJMS_OK;
}

zjms_err_t failover_start(dispatcher_t *self)
{
    const settings_t *settings = self->settings;
    standby_close(self->home, -1);
    if (!settings->store)
        return self->home->generations[HOME_LEASE_DEADLINE] ? home_set_generation(self->home, HOME_LEASE_DEADLINE, 0)
                                                            : ZJMS_OK;
    char home[128], dispatcher[LEASE_DISPATCHER_SIZE], membership[320];
    name_home(self, home, sizeof home);
    name_dispatcher(self, dispatcher);
    lease_config_t config = {.conninfo = settings->store,
                             .host = settings->host,
                             .home = home,
                             .dispatcher = dispatcher,
                             .client_url = settings->client_listen ? settings->client_advertise : "",
                             .membership = membership,
                             .served = read_served(self->home),
                             .timeout_ms = settings->lease_timeout_ms,
                             .announce = announce_deadline,
                             .user = self->home,
                             .may_add_host = uid_is_none(home_host(self->home)),
                             .wake_fd = self->wake_fd};
    /* A standby's mistakes must show now, and not when it is needed. */
    zjms_err_t err = preflight_check_machine(settings);
    if (err == ZJMS_OK)
        err = name_membership(settings, membership, sizeof membership);
    if (err == ZJMS_OK)
        err = lease_new(&config, &self->lease);
    if (err == ZJMS_OK)
        peers_send_only_while(holds_lease, self->lease);
    return err;
}

void failover_stop(dispatcher_t *self)
{
    peers_send_only_while(NULL, NULL);
    lease_destroy(&self->lease);
}

static void log_changes(const lease_report_t *old, const lease_report_t *new, role_t role)
{
    if (new->problem[0] && !old->problem[0])
        log_error("%s; trying again until it works", new->problem);
    if (new->problem[0])
        return;
    if (old->problem[0])
        log_info("%s can be used again", new->store);
    if (role == ROLE_WAITING && new->active[0] && strcmp(old->active, new->active) != 0)
        log_info("the active dispatcher is %s", new->active);
    if (role == ROLE_SERVING && strcmp(old->standbys, new->standbys) != 0 && !old->problem[0])
        log_info("the standbys are now: %s", new->standbys[0] ? new->standbys : "none");
    if (old->has_synchronous_standby && !new->has_synchronous_standby)
        log_warning("%s no longer has a synchronous standby", new->store);
}

static bool take_report(dispatcher_t *self, role_t role)
{
    uint64_t version = lease_report_version(self->lease);
    if (version == self->lease_report_version)
        return false;
    lease_report_t report = lease_report(self->lease);
    log_changes(&self->lease_report, &report, role);
    self->lease_report = report;
    self->lease_report_version = version;
    return true;
}

static void tell_mesh(dispatcher_t *self)
{
    const lease_report_t *report = &self->lease_report;
    if (self->lease && self->mesh && !report->problem[0])
        mesh_set_standbys(self->mesh, report->standbys, report->has_synchronous_standby);
}

/* New users get a url that lists the standbys too. One that has gone away may return, so it stays for this term. */
static void publish_client_urls(dispatcher_t *self)
{
    char urls[LEASE_DISPATCHER_SIZE + LEASE_STANDBYS_SIZE + 2];
    if (!self->settings->client_listen || !self->lease_report.standby_urls[0])
        return;
    snprintf(urls, sizeof urls, "%s, %s", self->settings->client_advertise, self->lease_report.standby_urls);
    naming_set_client_url(self->naming, urls);
}

void failover_tell_group(dispatcher_t *self)
{
    tell_mesh(self);
    publish_client_urls(self);
}

int64_t failover_tick(dispatcher_t *self)
{
    if (!self->lease)
        return NEVER;
    if (take_report(self, ROLE_SERVING))
        failover_tell_group(self);
    return lease_deadline(self->lease);
}

static void pack_pair(buffer_t *out, const char *name, const char *text)
{
    pack_text(out, name);
    pack_text(out, text && *text ? text : NULL);
}

uint32_t failover_pack_status(const dispatcher_t *self, buffer_t *out)
{
    const lease_report_t *report = &self->lease_report;
    pack_pair(out, "role", self->engine ? "active" : "standby");
    pack_pair(out, "store", self->lease ? report->store : "embedded");
    if (!self->lease)
        return 2;
    pack_pair(out, "active", report->active);
    pack_pair(out, "standbys", report->standbys);
    pack_text(out, "standby_count");
    pack_uint(out, report->standby_count);
    pack_text(out, "synchronous_standby");
    if (report->problem[0])
        pack_nil(out);
    else
        pack_bool(out, report->has_synchronous_standby);
    return 6;
}

static void answer_status(const dispatcher_t *self, int listener_fd)
{
    buffer_t pairs = {0}, rows = {0}, settings_problem = {0};
    reload_describe_problem(self, &settings_problem);
    const char *const texts[][2] = {
        {"host", self->settings->host},
        {"group", self->settings->group},
        {"version", PACKAGE_VERSION},
        {"home", self->home->path},
        {"store_problem", self->lease_report.problem},
        {"settings_problem", settings_problem.data},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        pack_pair(&pairs, texts[i][0], texts[i][1]);
    uint32_t count = COUNT_OF(texts) + failover_pack_status(self, &pairs);
    pack_text(&pairs, "pid");
    pack_uint(&pairs, (uint64_t)getpid());
    pack_text(&pairs, "uptime_ms");
    pack_uint(&pairs, (uint64_t)(clock_boot_ms() - self->started_ms));
    pack_array(&rows, 1);
    pack_map(&rows, count + 2);
    buffer_append(&rows, pairs.data, pairs.size);
    for (int fd; (fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC)) >= 0; close(fd))
        if (!pairs.failed && !rows.failed)
            send(fd, rows.data, rows.size, MSG_DONTWAIT | MSG_NOSIGNAL);
    buffer_free(&pairs);
    buffer_free(&rows);
    buffer_free(&settings_problem);
}

/* Returns whether one asked for a stop. */
static bool take_signals(dispatcher_t *self)
{
    unsigned number;
    for (signalled_t asked; (asked = signals_take(&self->signals, &number)) != SIGNALLED_NOTHING;) {
        if (asked == SIGNALLED_STOP) {
            log_info("stopping on signal %u", number);
            return true;
        }
        reload_run(self, NULL);
    }
    return false;
}

static bool stand_by(dispatcher_t *self, int listener_fd)
{
    for (;;) {
        eventfd_read(self->wake_fd, &(eventfd_t){0});
        if (take_signals(self))
            return false;
        if (lease_begin_term(self->lease)) {
            log_info("this dispatcher takes over as host %s", self->settings->host);
            return true;
        }
        take_report(self, ROLE_WAITING);
        struct pollfd sources[] = {{listener_fd, POLLIN, 0}, {self->wake_fd, POLLIN, 0}, {self->signals.fd, POLLIN, 0}};
        if (poll(sources, COUNT_OF(sources), -1) > 0 && sources[0].revents)
            answer_status(self, listener_fd);
    }
}

zjms_err_t failover_await_lease(dispatcher_t *self, bool *is_active)
{
    *is_active = !self->lease || lease_begin_term(self->lease);
    zjms_err_t err = ZJMS_OK;
    if (!*is_active) {
        int listener_fd = -1;
        /* A killed dispatcher may have left it. */
        home_remove_file(self->home, HOME_DISPATCHER_SOCKET, false);
        if ((err = standby_listen(self->home, &listener_fd)) == ZJMS_OK) {
            log_info("standing by: host %s, home %s, process %d", self->settings->host, self->home->path,
                     (int)getpid());
            take_report(self, ROLE_WAITING);
            dispatcher_note_ready(self);
            *is_active = stand_by(self, listener_fd);
        }
        standby_close(self->home, listener_fd);
    }
    if (*is_active && self->lease)
        take_report(self, ROLE_STARTING);
    return err;
}

zjms_err_t failover_end_term(dispatcher_t *self, zjms_err_t err)
{
    if (!self->lease)
        return err;
    /* Without the lease it is a standby, and stopping a standby succeeds. */
    if (self->was_signalled)
        return lease_is_held(self->lease) ? err : ZJMS_OK;
    /* Before it is first ready, a local fault is reported by exiting. A failure of the database is waited out. */
    bool may_try_again = !self->on_ready || lease_has_failed_session(self->lease);
    if (!lease_is_held(self->lease)) {
        log_error("this dispatcher has lost its lease, so it no longer serves host %s", self->settings->host);
    } else if ((err == ZJMS_EIO || err == ZJMS_EFULL) && may_try_again) {
        log_error("%s; this dispatcher gives up its lease, and will try again", zjms_error_detail());
    } else {
        return err;
    }
    lease_stand_by(self->lease);
    self->wants_restart = true;
    return ZJMS_OK;
}
