#include "queue/hosts/host_poll.h"

#include "queue/hosts/state.h"

enum { ASK_AGAIN_LEAST_MS = 2, ASK_AGAIN_MOST_MS = 250, LOOK_AGAIN_MS = 20 };

typedef struct {
    host_t *host;
    bool is_required;
    bool is_done;
    bool was_done;     /* Its previous answer was final. */
    uint64_t question; /* This numbers the unanswered question, or is 0. */
    int64_t pause_ms;
    int64_t next_ms;
} poll_entry_t;

struct host_poll {
    queue_t *queue;
    const host_poll_kind_t *kind;
    deque_t entries;
    int64_t grace_end_ms;
    engine_timer_t timer;
};

host_poll_t *host_poll_open(queue_t *queue, const host_poll_kind_t *kind, int64_t grace_ms)
{
    host_poll_t **place = kind->place(queue);
    if (!*place) {
        *place = NEW(host_poll_t);
        **place = (host_poll_t){.queue = queue, .kind = kind, .grace_end_ms = queue->engine->now_ms + grace_ms};
    }
    queue_wake(queue);
    return *place;
}

void host_poll_destroy(host_poll_t **self_p)
{
    host_poll_t *self = *self_p;
    if (!self)
        return;
    timer_cancel(&self->queue->engine->timers, &self->timer);
    deque_free(&self->entries);
    free(self);
    *self_p = NULL;
}

static poll_entry_t *poll_entry_at(const host_poll_t *self, uint32_t index)
{
    return DEQUE_AT(poll_entry_t, &self->entries, index);
}

static poll_entry_t *poll_entry_of(host_poll_t *self, host_t *host)
{
    for (uint32_t i = 0; i < self->entries.count; i++)
        if (poll_entry_at(self, i)->host == host)
            return poll_entry_at(self, i);
    poll_entry_t *poll_entry = DEQUE_INSERT(poll_entry_t, &self->entries, self->entries.count);
    *poll_entry = (poll_entry_t){.host = host};
    return poll_entry;
}

void host_poll_require(host_poll_t *self, uid128_t host)
{
    engine_t *engine = self->queue->engine;
    if (uid_is_none(host) || uid_equals(host, engine->config.host))
        return;
    poll_entry_t *poll_entry = poll_entry_of(self, host_open(engine, host));
    poll_entry->is_required = true;
    poll_entry->is_done = false;
    poll_entry->question = 0;
}

typedef struct {
    uint64_t queue;
    uint64_t question;
    const host_poll_kind_t *kind;
} question_args_t;

static void got_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    question_args_t asked = ARGS_AS(question_args_t, args);
    queue_t *queue = queue_find(host->engine, asked.queue);
    const host_poll_kind_t *kind = asked.kind;
    host_poll_t **place = queue ? kind->place(queue) : NULL;
    if (!place || !*place || poll_entry_of(*place, host)->question != asked.question)
        return;
    bool is_done = err == ZJMS_OK && kind->hear(queue, host, results, !poll_entry_of(*place, host)->was_done);
    queue_wake(queue);
    if (!*place)
        return;
    poll_entry_t *poll_entry = poll_entry_of(*place, host);
    poll_entry->question = 0;
    poll_entry->is_done = poll_entry->was_done = is_done;
    poll_entry->pause_ms = is_done ? 0 : MIN(2 * poll_entry->pause_ms + ASK_AGAIN_LEAST_MS, ASK_AGAIN_MOST_MS);
    poll_entry->next_ms = host->engine->now_ms + poll_entry->pause_ms;
}

static void ask(const host_poll_t *self, poll_entry_t *poll_entry)
{
    poll_entry->question = engine_serial(self->queue->engine);
    self->kind->ask(self->queue,
                    host_call(poll_entry->host, self->kind->verb, self->kind->field_count, got_answer,
                              ARGS(question_args_t, self->queue->number, poll_entry->question, self->kind)));
}

static bool is_awaited(const host_poll_t *self, const poll_entry_t *poll_entry)
{
    return !poll_entry->is_done && !poll_entry->host->is_retired &&
           (poll_entry->host->client || poll_entry->is_required || self->queue->engine->now_ms < self->grace_end_ms);
}

static void wake(engine_timer_t *timer)
{
    queue_wake(CONTAINER_OF(timer, host_poll_t, timer)->queue);
}

void host_poll_look_again(host_poll_t *self)
{
    engine_t *engine = self->queue->engine;
    timer_set_by(&engine->timers, &self->timer, engine->now_ms + LOOK_AGAIN_MS, wake);
}

bool host_poll_work(host_poll_t *self)
{
    engine_t *engine = self->queue->engine;
    LIST_EACH (host_t, host, &engine->hosts->members, link) {
        poll_entry_t *poll_entry = poll_entry_of(self, host);
        if (!is_awaited(self, poll_entry) || poll_entry->question != 0)
            continue;
        if (host->client && engine->now_ms >= poll_entry->next_ms)
            ask(self, poll_entry);
        else if (host->client || !poll_entry->is_required)
            timer_set_by(&engine->timers, &self->timer, host->client ? poll_entry->next_ms : self->grace_end_ms, wake);
    }
    return !host_poll_awaited(self);
}

const host_t *host_poll_awaited(const host_poll_t *self)
{
    for (uint32_t i = 0; i < self->entries.count; i++)
        if (is_awaited(self, poll_entry_at(self, i)))
            return poll_entry_at(self, i)->host;
    return NULL;
}

void host_poll_pack_required(buffer_t *out, const host_poll_t *self)
{
    buffer_t ids = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->entries.count; i++) {
        if (poll_entry_at(self, i)->is_required && !poll_entry_at(self, i)->is_done) {
            pack_uid(&ids, poll_entry_at(self, i)->host->id);
            count++;
        }
    }
    pack_array(out, count);
    buffer_append(out, ids.data, ids.size);
    buffer_free(&ids);
}
