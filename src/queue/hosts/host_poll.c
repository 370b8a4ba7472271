#include "queue/hosts/host_poll.h"

#include "queue/hosts/state.h"

enum { ASK_AGAIN_LEAST_MS = 2, ASK_AGAIN_MOST_MS = 250, LOOK_AGAIN_MS = 20 };

typedef struct {
    host_t *host;
    bool is_required;
    bool is_done;
    bool was_done;     /* by its last answer */
    uint64_t question; /* that is unanswered, or 0 */
    int64_t pause_ms;
    int64_t next_ms;
} ballot_t;

struct canvass {
    queue_t *queue;
    const canvass_kind_t *kind;
    deque_t ballots;
    int64_t grace_end_ms;
    alarm_t alarm;
};

canvass_t *canvass_open(queue_t *queue, const canvass_kind_t *kind, int64_t grace_ms)
{
    canvass_t **place = kind->place(queue);
    if (!*place) {
        *place = NEW(canvass_t);
        **place = (canvass_t){.queue = queue, .kind = kind, .grace_end_ms = queue->engine->now_ms + grace_ms};
    }
    queue_wake(queue);
    return *place;
}

void canvass_destroy(canvass_t **self_p)
{
    canvass_t *self = *self_p;
    if (!self)
        return;
    alarm_cancel(&self->queue->engine->alarms, &self->alarm);
    deque_free(&self->ballots);
    free(self);
    *self_p = NULL;
}

static ballot_t *ballot_at(const canvass_t *self, uint32_t index)
{
    return DEQUE_AT(ballot_t, &self->ballots, index);
}

static ballot_t *ballot_of(canvass_t *self, host_t *host)
{
    for (uint32_t i = 0; i < self->ballots.count; i++)
        if (ballot_at(self, i)->host == host)
            return ballot_at(self, i);
    ballot_t *ballot = DEQUE_INSERT(ballot_t, &self->ballots, self->ballots.count);
    *ballot = (ballot_t){.host = host};
    return ballot;
}

void canvass_require(canvass_t *self, uid128_t host)
{
    engine_t *engine = self->queue->engine;
    if (uid_is_none(host) || uid_equals(host, engine->config.host))
        return;
    ballot_t *ballot = ballot_of(self, host_open(engine, host));
    ballot->is_required = true;
    ballot->is_done = false;
    ballot->question = 0;
}

typedef struct {
uint64_t queue;
uint64_t question;
const canvass_kind_t *kind;
} question_args_t;

static void got_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    question_args_t asked = ARGS_AS(question_args_t, args);
queue_t *queue = queue_find(host->engine, asked.queue);
const canvass_kind_t *kind = asked.kind;
canvass_t **place = queue ? kind->place(queue) : NULL;
    if (!place || !*place || ballot_of(*place, host)->question != asked.question)
        return;
    bool is_done = err == ZJMS_OK && kind->hear(queue, host, results, !ballot_of(*place, host)->was_done);
    queue_wake(queue);
    if (!*place)
        return;
    ballot_t *ballot = ballot_of(*place, host);
    ballot->question = 0;
    ballot->is_done = ballot->was_done = is_done;
    ballot->pause_ms = is_done ? 0 : MIN(2 * ballot->pause_ms + ASK_AGAIN_LEAST_MS, ASK_AGAIN_MOST_MS);
    ballot->next_ms = host->engine->now_ms + ballot->pause_ms;
}

static void ask(const canvass_t *self, ballot_t *ballot)
{
    ballot->question = engine_serial(self->queue->engine);
    self->kind->ask(self->queue,
                    host_call(ballot->host, self->kind->verb, self->kind->field_count, got_answer, ARGS(question_args_t, self->queue->number, ballot->question, self->kind)));
}

static bool is_awaited(const canvass_t *self, const ballot_t *ballot)
{
    return !ballot->is_done && !ballot->host->is_retired &&
           (ballot->host->client || ballot->is_required || self->queue->engine->now_ms < self->grace_end_ms);
}

static void wake(alarm_t *alarm)
{
    queue_wake(CONTAINER_OF(alarm, canvass_t, alarm)->queue);
}

void canvass_look_again(canvass_t *self)
{
    engine_t *engine = self->queue->engine;
    alarm_set_by(&engine->alarms, &self->alarm, engine->now_ms + LOOK_AGAIN_MS, wake);
}

bool canvass_work(canvass_t *self)
{
    engine_t *engine = self->queue->engine;
    LIST_EACH (host_t, host, &engine->hosts->members, link) {
        ballot_t *ballot = ballot_of(self, host);
        if (!is_awaited(self, ballot) || ballot->question != 0)
            continue;
        if (host->client && engine->now_ms >= ballot->next_ms)
            ask(self, ballot);
        else if (host->client || !ballot->is_required)
            alarm_set_by(&engine->alarms, &self->alarm, host->client ? ballot->next_ms : self->grace_end_ms, wake);
    }
    return !canvass_awaited(self);
}

const host_t *canvass_awaited(const canvass_t *self)
{
    for (uint32_t i = 0; i < self->ballots.count; i++)
        if (is_awaited(self, ballot_at(self, i)))
            return ballot_at(self, i)->host;
    return NULL;
}

void canvass_pack_required(buffer_t *out, const canvass_t *self)
{
    buffer_t ids = {0};
    uint32_t count = 0;
    for (uint32_t i = 0; i < self->ballots.count; i++) {
        if (ballot_at(self, i)->is_required && !ballot_at(self, i)->is_done) {
            pack_uid(&ids, ballot_at(self, i)->host->id);
            count++;
        }
    }
    pack_array(out, count);
    buffer_append(out, ids.data, ids.size);
    buffer_free(&ids);
}
