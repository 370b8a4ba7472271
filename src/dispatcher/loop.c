/*
 * The dispatcher's event loop. Two threads run it under one mutex, and sleep on one epoll set that wakes only one of
 * them.
 *
 * The thread that finds a write batch releases the mutex and commits it. So one thread reads, syncs and answers a lone
 * persistent send, with no thread switch. The other serves whatever arrives during the sync, and those changes become
 * the next group commit. If that is ready when the sync ends, it starts at once, and the other thread sends the
 * replies.
 */
#include "dispatcher/dispatcher_state.h"

#include <errno.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/log.h"
#include "base/numbers.h"

/* How long a stop waits for a failing store or registry, and how long a start waits for the other hosts. */
enum { STOP_TIMEOUT_MS = 2000, JOIN_TIMEOUT_MS = 1500 };

typedef enum {
    SOURCE_FRAMES,
    SOURCE_EVENTS,
    SOURCE_RINGS,
    SOURCE_CLIENT_FRAMES,
    SOURCE_CLIENT_EVENTS,
    SOURCE_RELAY,
    SOURCE_NAMING,
    SOURCE_WAKE,
    SOURCE_TIMER,
    SOURCE_SIGNAL,
    SOURCE_MESH,
    SOURCE_HOME,
    SOURCES
} source_t;
typedef enum { PHASE_STARTING, PHASE_SERVING, PHASE_STOPPING, PHASE_STOPPED } phase_t;

typedef struct {
    dispatcher_t *dispatcher;
    pthread_mutex_t mutex;
    int epoll_fd;
    int timer_fd;
    int64_t timer_ms;
    phase_t phase;
    int64_t give_up_ms; /* when the current phase times out */
    uint64_t links_caught_up;
    bool wants_reload;
    bool has_stored; /* the replies that waited for the store are yet to be sent */
} loop_t;

static void begin_stop(loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    if (self->phase >= PHASE_STOPPING)
        return;
    self->phase = PHASE_STOPPING;
    self->give_up_ms = clock_boot_ms() + STOP_TIMEOUT_MS;
    if (dispatcher->mesh)
        mesh_stop(dispatcher->mesh);
    engine_stop(dispatcher->engine);
    naming_settle(dispatcher->naming, false);
}

static void take_signals(loop_t *self)
{
    unsigned number;
    for (signalled_t asked; (asked = signals_take(&self->dispatcher->signals, &number)) != SIGNALLED_NOTHING;) {
        if (asked == SIGNALLED_RELOAD) {
            self->wants_reload = true;
            continue;
        }
        log_info("stopping on signal %u", number);
        self->dispatcher->was_signalled = true;
        begin_stop(self);
    }
}

static void note_event(loop_t *self, source_t source)
{
    if (source == SOURCE_FRAMES || source == SOURCE_EVENTS)
        router_signal(self->dispatcher->router, source == SOURCE_FRAMES ? ROUTER_FRAMES : ROUTER_EVENTS);
    else if (source == SOURCE_RINGS)
        router_signal(self->dispatcher->router, ROUTER_RINGS);
    else if (source == SOURCE_CLIENT_FRAMES || source == SOURCE_CLIENT_EVENTS)
        router_signal(self->dispatcher->client_router, source == SOURCE_CLIENT_FRAMES ? ROUTER_FRAMES : ROUTER_EVENTS);
    else if (source == SOURCE_RELAY)
        relay_signal(self->dispatcher->relay);
    else if (source == SOURCE_NAMING)
        naming_signal(self->dispatcher->naming);
    else if (source == SOURCE_TIMER)
        self->timer_ms = NEVER;
    else if (source == SOURCE_SIGNAL)
        take_signals(self);
    else if (source == SOURCE_MESH)
        mesh_signal(self->dispatcher->mesh);
    else if (source == SOURCE_HOME)
        self->dispatcher->home_watch.may_have_events = true;
}

static void wait_for_events(loop_t *self, bool may_sleep)
{
    struct epoll_event events[SOURCES];
    if (may_sleep)
        pthread_mutex_unlock(&self->mutex);
    int count = epoll_wait(self->epoll_fd, events, SOURCES, may_sleep ? -1 : 0);
    if (may_sleep)
        pthread_mutex_lock(&self->mutex);
    for (int i = 0; i < count; i++)
        note_event(self, (source_t)events[i].data.u32);
}

/* The timer is only ever moved earlier. Firing early costs one idle turn, and most turns avoid a system call. */
static void wake_by(loop_t *self, int64_t deadline_ms)
{
    if (deadline_ms >= self->timer_ms)
        return;
    self->timer_ms = deadline_ms;
    int64_t wait_ms = deadline_ms - self->dispatcher->now_ms;
    timerfd_settime(self->timer_fd, 0, &(struct itimerspec){.it_value = {wait_ms / 1000, wait_ms % 1000 * 1000000}},
                    NULL);
}

/* Each new link may reveal more hosts, so sync with the cluster again until that leads to no new link. */
static bool has_joined(loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    if (!dispatcher->mesh || dispatcher->now_ms >= self->give_up_ms)
        return true;
    if (mesh_is_joining(dispatcher->mesh) || !naming_has_settled(dispatcher->naming))
        return false;
    if (self->links_caught_up == mesh_links_made(dispatcher->mesh))
        return true;
    self->links_caught_up = mesh_links_made(dispatcher->mesh);
    naming_settle(dispatcher->naming, true);
    return false;
}

static void advance_phase(loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    if (dispatcher->wants_restart)
        begin_stop(self);
    bool is_start_synced = engine_is_synced(dispatcher->engine, dispatcher->start_batch);
    /* A new store that fails its first write ends the start, with that error. */
    if (self->phase == PHASE_STARTING && !is_start_synced && dispatcher->storage.pause_ms > 0) {
        begin_stop(self);
        self->give_up_ms = dispatcher->now_ms;
    }
    if (self->phase == PHASE_STARTING && is_start_synced && naming_has_started(dispatcher->naming) &&
        has_joined(self)) {
        self->phase = PHASE_SERVING;
        self->give_up_ms = NEVER;
        log_info("ready: host %s, home %s, process %d", dispatcher->label, dispatcher->home->path, (int)getpid());
        dispatcher_note_ready(dispatcher);
    }
}

static void finish_stop(loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    const storage_t *storage = &dispatcher->storage;
    if (self->phase != PHASE_STOPPING || storage->is_running)
        return;
    bool gives_up = dispatcher->now_ms >= self->give_up_ms;
    if (storage->has_write_batch ? gives_up && storage->pause_ms > 0
                                 : gives_up || naming_has_settled(dispatcher->naming))
        self->phase = PHASE_STOPPED;
}

static void pause_as_needed(const loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    bool paused = self->phase >= PHASE_STOPPING || engine_is_overloaded(dispatcher->engine);
    router_pause(dispatcher->router, paused);
    /* A host that was away first learns which users and grants have gone meanwhile. */
    if (dispatcher->client_router)
        router_pause(dispatcher->client_router, paused || self->phase == PHASE_STARTING);
    if (dispatcher->mesh)
        mesh_pause(dispatcher->mesh, paused);
}

static void flush_clients(dispatcher_t *dispatcher)
{
    router_flush(dispatcher->router);
    if (dispatcher->client_router)
        router_flush(dispatcher->client_router);
}

static void read_clocks(dispatcher_t *dispatcher)
{
    dispatcher->now_ms = clock_boot_ms();
    engine_set_time(dispatcher->engine, dispatcher->now_ms, clock_wall_ms());
    if (dispatcher->mesh)
        mesh_set_time(dispatcher->mesh, dispatcher->now_ms);
}

/*
 * Take the outcome of the store's job, if it has ended. The engine runs before the senders are answered, so that their
 * messages have overtaken any prefetched ones of lower priority by then. Returns whether another write batch has begun.
 */
static bool collect_and_go_on(loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    storage_t *storage = &dispatcher->storage;
    if (!storage_collect(storage, dispatcher->engine, dispatcher->now_ms))
        return false;
    self->has_stored = true;
    engine_work(dispatcher->engine);
    if (self->phase != PHASE_SERVING || storage->has_write_batch)
        return false;
    storage_fill(storage, dispatcher->engine);
    return storage->has_write_batch && storage_begin(storage, dispatcher->now_ms);
}

/* Returns when the next turn is due, not counting the store's work. */
static int64_t take_turn(loop_t *self)
{
    dispatcher_t *dispatcher = self->dispatcher;
    engine_t *engine = dispatcher->engine;
    int64_t now_ms = dispatcher->now_ms;

    /* Answer the senders that waited for the sync before reading anything new. */
    bool has_stored = self->has_stored;
    self->has_stored = false;
    if (has_stored)
        flush_clients(dispatcher);
    access_work(dispatcher->access, now_ms);
    naming_read(dispatcher->naming, engine);
    driver_watch_home(dispatcher);
    if (self->wants_reload && self->phase < PHASE_STOPPING)
        reload_run(dispatcher, NULL);
    self->wants_reload = false;
    pause_as_needed(self);
    bool has_heard = dispatcher->mesh && mesh_read(dispatcher->mesh);
    has_heard |= dispatcher->client_router && router_read(dispatcher->client_router);
    if (router_read(dispatcher->router) || has_stored || has_heard)
        allocator_note_use(&dispatcher->allocator, now_ms);
    if (dispatcher->network && dispatcher->mesh)
        network_set_retiring(dispatcher->network, mesh_is_retiring(dispatcher->mesh));
    int64_t deadline_ms = driver_tick(dispatcher), lease_ms = failover_tick(dispatcher);
    deadline_ms = MIN(deadline_ms, lease_ms);
    int64_t relay_ms = dispatcher->relay ? relay_work(dispatcher->relay, now_ms) : NEVER;
    deadline_ms = MIN(deadline_ms, relay_ms);
    advance_phase(self);
    engine_work(engine);
    flush_clients(dispatcher);
    if (dispatcher->mesh)
        mesh_flush(dispatcher->mesh);
    bool has_told_actor = naming_flush(dispatcher->naming, engine);
    storage_fill(&dispatcher->storage, engine);
    finish_stop(self);

    pause_as_needed(self);
    if (has_told_actor || router_has_work(dispatcher->router) ||
        (dispatcher->client_router && router_has_work(dispatcher->client_router)))
        return now_ms;
    int64_t access_ms = access_deadline(dispatcher->access);
    deadline_ms = MIN(deadline_ms, access_ms);
    if (self->give_up_ms > now_ms)
        deadline_ms = MIN(deadline_ms, self->give_up_ms);
    if (dispatcher->mesh) {
        int64_t mesh_ms = mesh_deadline(dispatcher->mesh);
        deadline_ms = MIN(deadline_ms, mesh_ms);
    }
    int64_t engine_ms = engine_deadline(engine);
    return MIN(deadline_ms, engine_ms);
}

static void run_storage(loop_t *self, bool wakes_other_thread)
{
    pthread_mutex_unlock(&self->mutex);
    if (wakes_other_thread)
        eventfd_write(self->dispatcher->wake_fd, 1);
    storage_run(&self->dispatcher->storage);
    pthread_mutex_lock(&self->mutex);
}

static void *serve(void *argument)
{
    loop_t *self = argument;
    dispatcher_t *dispatcher = self->dispatcher;
    storage_t *storage = &dispatcher->storage;
    pthread_mutex_lock(&self->mutex);
    while (self->phase != PHASE_STOPPED) {
        /* Another dispatcher may be serving by now, so nothing more is stored or sent. */
        if (dispatcher->lease && !lease_is_held(dispatcher->lease)) {
            self->phase = PHASE_STOPPED;
            break;
        }
        read_clocks(dispatcher);
        if (collect_and_go_on(self)) {
            run_storage(self, true);
            continue;
        }
        int64_t deadline_ms = take_turn(self);
        if (self->phase == PHASE_STOPPED)
            break;
        bool will_store =
            (self->phase != PHASE_STOPPING || storage->has_write_batch) && storage_begin(storage, dispatcher->now_ms);
        if (storage_deadline(storage) > dispatcher->now_ms)
            deadline_ms = MIN(deadline_ms, storage_deadline(storage));
        bool has_more = deadline_ms <= dispatcher->now_ms;
        if (!has_more)
            wake_by(self, deadline_ms);
        if (will_store)
            run_storage(self, has_more);
        else
            wait_for_events(self, !has_more);
    }
    pthread_mutex_unlock(&self->mutex);
    eventfd_write(dispatcher->wake_fd, 1);
    return NULL;
}

static zjms_err_t watch_sources(loop_t *self)
{
    const dispatcher_t *dispatcher = self->dispatcher;
    if ((self->epoll_fd = epoll_create1(EPOLL_CLOEXEC)) < 0 ||
        (self->timer_fd = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC)) < 0)
        return error_from_errno(errno, "cannot set up the event loop");
    const int fds[SOURCES] = {
        [SOURCE_FRAMES] = router_fd(dispatcher->router, ROUTER_FRAMES),
        [SOURCE_EVENTS] = router_fd(dispatcher->router, ROUTER_EVENTS),
        [SOURCE_RINGS] = router_fd(dispatcher->router, ROUTER_RINGS),
        [SOURCE_CLIENT_FRAMES] = dispatcher->client_router ? router_fd(dispatcher->client_router, ROUTER_FRAMES) : -1,
        [SOURCE_CLIENT_EVENTS] = dispatcher->client_router ? router_fd(dispatcher->client_router, ROUTER_EVENTS) : -1,
        [SOURCE_RELAY] = dispatcher->relay ? relay_fd(dispatcher->relay) : -1,
        [SOURCE_NAMING] = naming_fd(dispatcher->naming),
        [SOURCE_WAKE] = dispatcher->wake_fd,
        [SOURCE_TIMER] = self->timer_fd,
        [SOURCE_SIGNAL] = dispatcher->signals.fd,
        [SOURCE_MESH] = dispatcher->mesh ? mesh_fd(dispatcher->mesh) : -1,
        [SOURCE_HOME] = dispatcher->home_watch.fd,
    };
    /* The events are edge-triggered, so the loop never has to read the timer or the eventfd. */
    for (uint32_t source = 0; source < SOURCES; source++)
        if (fds[source] >= 0 && epoll_ctl(self->epoll_fd, EPOLL_CTL_ADD, fds[source],
                                          &(struct epoll_event){.events = EPOLLIN | EPOLLET, .data.u32 = source}) != 0)
            return error_from_errno(errno, "cannot set up the event loop");
    return ZJMS_OK;
}

static zjms_err_t serve_on_two_threads(loop_t *self)
{
    pthread_t second_thread;
    int cause = pthread_create(&second_thread, NULL, serve, self);
    if (cause != 0)
        return error_from_errno(cause, "cannot start a thread");
    pthread_setname_np(second_thread, "zjms-partner");
    serve(self);
    pthread_join(second_thread, NULL);
    const failure_t *failure = &self->dispatcher->storage.report.failure;
    if (failure->code != ZJMS_OK)
        return error_set(
            failure->code,
            "stopped before the last changes could be stored; no client was told that they had succeeded: %s",
            failure->detail);
    return ZJMS_OK;
}

zjms_err_t loop_run(dispatcher_t *dispatcher)
{
    loop_t self = {
        .dispatcher = dispatcher,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .epoll_fd = -1,
        .timer_fd = -1,
        .timer_ms = NEVER,
        .give_up_ms = dispatcher->mesh ? clock_boot_ms() + JOIN_TIMEOUT_MS : NEVER,
    };
    home_watch_open(&dispatcher->home_watch, dispatcher->home);
    zjms_err_t err = watch_sources(&self);
    if (err == ZJMS_OK)
        err = serve_on_two_threads(&self);
    home_watch_close(&dispatcher->home_watch);
    if (self.epoll_fd >= 0)
        close(self.epoll_fd);
    if (self.timer_fd >= 0)
        close(self.timer_fd);
    return err;
}
