#include "dispatcher/dispatcher.h"

#include <czmq.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "base/log.h"
#include "dispatcher/dispatcher_state.h"
#include "dispatcher/net/send_buffer.h"
#include "dispatcher/os/descriptors.h"
#include "dispatcher/preflight.h"
#include "link/os/accept_guard.h"
#include "registry/record.h"

/* Each link that this host dials takes three ZeroMQ sockets. */
enum { MOST_SOCKETS = 4096 };

enum { KILLED_WAIT_MS = 30000, KILLED_CHECK_MS = 5 };

static int read_pid(const home_t *home)
{
    buffer_t text = {0};
    bool was_read = home_read_file(home, HOME_DISPATCHER_PID, 32, &text) == ZJMS_OK;
    buffer_append(&text, "", 1);
    long pid = was_read && !text.failed ? strtol(text.data, NULL, 10) : 0;
    buffer_free(&text);
    return pid > 0 && pid <= INT_MAX ? (int)pid : 0;
}

int dispatcher_find(const char *home_path)
{
    home_t *home;
    if (home_open(home_path, &home) != ZJMS_OK)
        return 0;
    int pid = dispatcher_is_running(home) ? read_pid(home) : 0;
    home_destroy(&home);
    return pid;
}

static zjms_err_t refuse_second(const home_t *home)
{
    char process[32] = "";
    int pid = read_pid(home);
    if (pid > 0)
        snprintf(process, sizeof process, " as process %d", pid);
    return error_set(ZJMS_EBUSY,
                     "a dispatcher is already running in %s%s; stop it first, or set ZJMS_HOME to another "
                     "directory",
                     home->path, process);
}

/* The old file is removed first, because on a full disk its space may be all that is free. */
static void write_pid(const home_t *home)
{
    char text[32];
    snprintf(text, sizeof text, "%d\n", (int)getpid());
    if (home_remove_file(home, HOME_DISPATCHER_PID, false) != ZJMS_OK ||
        home_write_file(home, HOME_DISPATCHER_PID, slice_of(text), false) != ZJMS_OK)
        log_warning("%s", zjms_error_detail());
}

static bool was_killed(int pid)
{
    static const char pending[] = "ShdPnd:";
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "re");
    if (!status)
        return false;
    unsigned long long signals = 0;
    while (fgets(line, sizeof line, status))
        if (strncmp(line, pending, strlen(pending)) == 0)
            signals = strtoull(line + strlen(pending), NULL, 16);
    fclose(status);
    return signals >> (SIGKILL - 1) & 1;
}

/* A dispatcher that was killed keeps its lock until its last sync has ended and its memory is freed. */
static zjms_err_t lock_home(dispatcher_t *self)
{
    int64_t deadline_ms = clock_boot_ms() + KILLED_WAIT_MS;
    for (bool is_first_try = true;; is_first_try = false) {
        int pid = read_pid(self->home);
        bool is_ending = pid > 0 && was_killed(pid);
        zjms_err_t err = lock_dispatcher(self->home, &self->lock);
        if (err != ZJMS_EBUSY || !is_ending || clock_boot_ms() >= deadline_ms)
            return err;
        if (is_first_try)
            log_info("waiting for the end of process %d, a dispatcher that was killed", pid);
        poll(NULL, 0, KILLED_CHECK_MS);
    }
}

static zjms_err_t claim_home(dispatcher_t *self)
{
    zjms_err_t err = home_open(self->settings->home, &self->home);
    if (err == ZJMS_OK)
        err = lock_home(self);
    if (err == ZJMS_EBUSY)
        return refuse_second(self->home);
    if (err == ZJMS_OK) {
        write_pid(self->home);
        registry_sweep(self->home);
    }
    return err;
}

static zjms_err_t claim_signals(dispatcher_t *self)
{
    zjms_err_t err = signals_claim(&self->signals);
    if (err == ZJMS_OK && (self->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0)
        return error_from_errno(errno, "cannot set up the event loop");
    return err;
}

static void start_czmq(const settings_t *settings)
{
    zsys_handler_set(NULL);
    zsys_init();
    zsys_set_logstream(stderr);
    zsys_set_io_threads(settings->client_listen ? PORT_THREADS : settings->listen ? PORT_THREADS - 1 : 1);
    if (settings->listen)
        zsys_set_max_sockets(MOST_SOCKETS);
    /* Neither end of an actor's pipe may block. */
    zsys_set_pipehwm(0);
    accept_guard_install(zsys_init());
}

static zjms_err_t listen_to_clients(dispatcher_t *self)
{
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(self->home, HOME_DISPATCHER_SOCKET, endpoint);
    router_handler_t handler = driver_for_router(self);
    /* A socket's limit cannot change once it is bound, but a reload may raise max_message_size. */
    port_config_t config = {.endpoint = endpoint, .max_frame_size = SETTINGS_LARGEST_MESSAGE + PORT_FRAME_ALLOWANCE};
    zjms_err_t err = router_new(&config, self->wake_fd, &handler, &self->router);
    if (self->settings->shared_memory)
        self->offers = offer_port_open(self->home, HOME_DISPATCHER_OFFERS);
    return err == ZJMS_OK ? home_share(self->home, HOME_DISPATCHER_SOCKET) : err;
}

static zjms_err_t listen_to_hosts(dispatcher_t *self)
{
    mesh_handler_t handler = driver_for_mesh(self);
    return mesh_new(&(mesh_config_t){self->settings, self->wake_fd}, &handler, &self->mesh);
}

/* Runs one incarnation, from opening the store to closing it. A peer.reidentify or a new lease starts another. */
static zjms_err_t serve(dispatcher_t *self)
{
    self->now_ms = clock_boot_ms();
    self->new_identity.is_pending = false;
    self->last_start = self->client_port_secret = (uid128_t){0};
    self->reap_ms = 0;
    const settings_t *first_settings = settings_share(self->settings);
    zjms_err_t err = self->settings->listen ? listen_to_hosts(self) : ZJMS_OK;
    /* Listen first, so that clients can connect while the store opens. Nothing is read until the loop runs. */
    if (err == ZJMS_OK)
        err = listen_to_clients(self);
    client_port_prepare(self);
    if (err == ZJMS_OK)
        err = recovery_run(self);
    if (err == ZJMS_OK)
        err = client_port_open(self);
    if (err == ZJMS_OK)
        err = loop_run(self);
    failure_t outcome;
    error_save(&outcome, err);

    home_remove_file(self->home, HOME_DISPATCHER_SOCKET, false);
    home_remove_file(self->home, HOME_DISPATCHER_OFFERS, false);
    offer_port_close(&self->offers);
    relay_destroy(&self->relay);
    network_destroy(&self->network);
    access_destroy(&self->access);
    router_destroy(&self->client_router);
    engine_destroy(&self->engine);
    spent_logs_remove(&self->spent_logs, self->home, ZJMS_FOREVER);
    /*
     * Destroy the actors early. Each closes its pipe a moment later, and CZMQ's shutdown sleeps if one is still open.
     */
    naming_destroy(&self->naming);
    mesh_destroy(&self->mesh);
    catalog_destroy(&self->catalog);
    storage_close(&self->storage);
    router_destroy(&self->router);
    settings_destroy(&first_settings);
    return error_restore(&outcome);
}

/*
 * The pid file is removed after the store closes, and the lock is released last, so the next dispatcher can start at
 * once.
 */
static void release_all(dispatcher_t *self)
{
    failover_stop(self);
    zsys_shutdown();
    if (self->lock)
        home_remove_file(self->home, HOME_DISPATCHER_PID, false);
    lock_release(&self->lock);
    home_destroy(&self->home);
    if (self->wake_fd >= 0)
        close(self->wake_fd);
    if (self->signals.fd >= 0)
        close(self->signals.fd);
    buffer_free(&self->restart_keys);
    settings_destroy(&self->settings);
}

static zjms_err_t start(dispatcher_t *self)
{
    const settings_t *settings = self->settings;
    allocator_init(&self->allocator, settings->max_memory);
    zjms_err_t err = preflight_check_settings(settings);
    if (err == ZJMS_OK)
        err = descriptors_claim();
    if (err == ZJMS_OK)
        err = claim_signals(self);
    if (err == ZJMS_OK)
        err = claim_home(self);
    if (err == ZJMS_OK)
        err = failover_start(self);
    /* The store opens while ZeroMQ starts and clients connect. */
    if (err == ZJMS_OK && !self->lease)
        err = recovery_open_store(self);
    if (err != ZJMS_OK)
        return err;
    send_buffers_limit(settings->max_memory / 8, self->home->path);
    start_czmq(settings);
    return ZJMS_OK;
}

void dispatcher_note_ready(dispatcher_t *self)
{
    if (self->on_ready)
        self->on_ready(self->user);
    self->on_ready = NULL;
}

zjms_err_t dispatcher_run(const settings_t *settings, void (*on_ready)(void *user), void *user)
{
    dispatcher_t self = {
        .settings = settings_share(settings), .wake_fd = -1, .signals.fd = -1, .on_ready = on_ready, .user = user};
    self.started_ms = clock_boot_ms();
    zjms_err_t err = start(&self);
    for (self.wants_restart = true; err == ZJMS_OK && self.wants_restart && !self.was_signalled;) {
        bool is_active;
        self.wants_restart = false;
        err = failover_await_lease(&self, &is_active);
        if (is_active)
            err = failover_end_term(&self, serve(&self));
    }
    failure_t outcome;
    error_save(&outcome, err);
    release_all(&self);
    if (err == ZJMS_OK)
        log_info("stopped");
    return error_restore(&outcome);
}
