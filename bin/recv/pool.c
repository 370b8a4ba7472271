#include "recv/pool.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "client/api/consumer.h"
#include "client/api/individual_ack.h"
#include "common/tool.h"

enum { DEFAULT_RETRY_DELAY_MS = 1000 };

typedef enum { SLOT_FREE, SLOT_RUNNING, SLOT_ACKNOWLEDGING } slot_state_t;

typedef struct {
    job_t job;
    slot_state_t state;
    zjms_consumer_t *consumer;
    int consumer_fd;
    bool has_asked; /* since its last message, it has asked the dispatcher for another in vain */
    zjms_message_t *message;
    atomic_bool has_ack_ended;
    failure_t ack;
} slot_t;

struct pool {
    const recv_options_t *options;
    bool shares_consumer;
    bool awaits_group; /* the shared consumer's next message belongs to a group that is in progress */
    size_t busy;
    slot_t *receiving;
    slot_t slots[];
};

static slice_t group_of(zjms_message_t *message)
{
    zjms_value_t group;
    bool has_group =
        zjms_message_get_property(message, "JMSXGroupID", ZJMS_STRING, &group) == ZJMS_OK && group.type == ZJMS_STRING;
    return has_group ? (slice_t){group.data, group.size} : (slice_t){0};
}

static bool is_group_free(zjms_message_t *message, void *user)
{
    pool_t *self = user;
    slice_t group = group_of(message);
    for (slot_t *slot = self->slots; slot < self->slots + self->options->jobs; slot++)
        self->awaits_group |= group.size > 0 && slot->message && slice_equals(group, group_of(slot->message));
    return !self->awaits_group;
}

zjms_err_t pool_new(const job_t *job, zjms_consumer_t *const *consumers, pool_t **self_p)
{
    size_t count = job->options->jobs;
    pool_t *self = *self_p = calloc(1, sizeof *self + count * sizeof(slot_t));
    if (!self)
        return error_no_memory();
    self->options = job->options;
    self->shares_consumer = count > 1 && !consumers[1];
    if (self->shares_consumer)
        consumer_set_filter(consumers[0], is_group_free, self);
    zjms_err_t err = ZJMS_OK;
    for (size_t i = 0; i < count && err == ZJMS_OK; i++) {
        slot_t *slot = &self->slots[i];
        slot->job = *job;
        slot->job.index = i;
        slot->consumer = consumers[self->shares_consumer ? 0 : i];
        err = zjms_consumer_fd(slot->consumer, &slot->consumer_fd);
    }
    return err;
}

void pool_destroy(pool_t **self_p)
{
    pool_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    consumer_set_filter(self->slots[0].consumer, NULL, NULL);
    for (slot_t *slot = self->slots; slot < self->slots + self->options->jobs; slot++)
        job_free(&slot->job);
    free(self);
}

size_t pool_busy(const pool_t *self)
{
    return self->busy;
}

zjms_err_t pool_receive(pool_t *self, zjms_message_t **message_p)
{
    *message_p = NULL;
    for (slot_t *slot = self->slots; slot < self->slots + self->options->jobs; slot++) {
        if (slot->state != SLOT_FREE || self->awaits_group)
            continue;
        /* Asking the dispatcher finds a message at once, even in a busy consumer's prefetch, but takes a round trip. */
        bool asks = self->shares_consumer ? self->busy == 0 : !slot->has_asked;
        zjms_err_t err = asks ? zjms_consumer_receive(slot->consumer, ZJMS_NO_WAIT, message_p)
                              : zjms_consumer_try_receive(slot->consumer, message_p);
        slot->has_asked = err != ZJMS_OK;
        self->receiving = slot;
        if (err != ZJMS_ETIMEDOUT)
            return err;
        if (self->shares_consumer)
            break;
    }
    return ZJMS_OK;
}

zjms_err_t pool_start(pool_t *self, zjms_message_t *message)
{
    slot_t *slot = self->receiving;
    zjms_err_t err = job_start(&slot->job, message);
    if (err != ZJMS_OK) {
        zjms_message_destroy(&message);
        return err;
    }
    slot->message = message;
    slot->state = SLOT_RUNNING;
    self->busy++;
    return ZJMS_OK;
}

static void make_free(pool_t *self, slot_t *slot)
{
    zjms_message_destroy(&slot->message);
    slot->state = SLOT_FREE;
    self->busy--;
    self->awaits_group = false;
}

static void on_ack_ended(zjms_err_t err, const char *detail, void *user)
{
    slot_t *slot = user;
    error_save(&slot->ack, err == ZJMS_OK ? ZJMS_OK : error_set(err, "%s", detail));
    slot->has_ack_ended = true;
    process_wake();
}

/* The other jobs go on while the acknowledgement is synced, and those that end meanwhile share the next sync. */
static void acknowledge(slot_t *slot)
{
    slot->state = SLOT_ACKNOWLEDGING;
    zjms_err_t err = zjms_message_acknowledge_async(slot->message, on_ack_ended, slot);
    if (err != ZJMS_OK)
        on_ack_ended(err, zjms_error_detail(), slot);
}

static zjms_err_t retry(const pool_t *self, zjms_message_t *message, const outcome_t *outcome)
{
    /* A negative delay applies only where the destination sets none. */
    int64_t delay_ms = self->options->has_retry_delay ? self->options->retry_delay_ms : -DEFAULT_RETRY_DELAY_MS;
    return message_release_failed(message, delay_ms, outcome->reason, outcome->exit_status);
}

static zjms_err_t reject(zjms_message_t *message, const outcome_t *outcome)
{
    zjms_err_t err = message_reject_failed(message, outcome->reason, outcome->exit_status);
    if (err == ZJMS_EUNSUPPORTED) {
        tool_say("the rejected message is dropped, as a live topic has no dead-letter queue");
        return zjms_message_acknowledge(message);
    }
    if (err != ZJMS_EROLLEDBACK && err != ZJMS_EINDOUBT)
        return err;
    tool_say("the rejected message may be delivered again: %s", zjms_error_detail());
    return ZJMS_OK;
}

static zjms_err_t advance(pool_t *self, slot_t *slot, pool_observer_t observer)
{
    if (slot->state == SLOT_ACKNOWLEDGING && atomic_exchange(&slot->has_ack_ended, false)) {
        make_free(self, slot);
        return observer.on_acknowledged(observer.user, error_restore(&slot->ack));
    }
    if (slot->state != SLOT_RUNNING || !job_advance(&slot->job))
        return ZJMS_OK;
    outcome_t outcome;
    zjms_err_t err = job_finish(&slot->job, slot->message, &outcome);
    if (err == ZJMS_OK && outcome.kind == OUTCOME_DONE) {
        acknowledge(slot);
        return ZJMS_OK;
    }
    /* After an error the message goes back when the session closes. */
    if (err == ZJMS_OK)
        err = outcome.kind == OUTCOME_REJECTED ? reject(slot->message, &outcome) : retry(self, slot->message, &outcome);
    make_free(self, slot);
    return err;
}

zjms_err_t pool_advance(pool_t *self, pool_observer_t observer)
{
    failure_t first;
    first.code = ZJMS_OK;
    process_clear_wake();
    for (slot_t *slot = self->slots; slot < self->slots + self->options->jobs; slot++) {
        zjms_err_t err = advance(self, slot, observer);
        if (err != ZJMS_OK && first.code == ZJMS_OK)
            error_save(&first, err);
    }
    return first.code == ZJMS_OK ? ZJMS_OK : error_restore(&first);
}

size_t pool_list_waits(const pool_t *self, bool may_receive, struct pollfd waits[POOL_MOST_WAITS])
{
    size_t count = 0;
    waits[count++] = (struct pollfd){.fd = process_wake_fd(), .events = POLLIN};
    for (const slot_t *slot = self->slots; slot < self->slots + self->options->jobs; slot++) {
        if (slot->state == SLOT_RUNNING)
            waits[count++] = (struct pollfd){.fd = slot->job.process.output_fd, .events = POLLIN};
        else if (slot->state == SLOT_FREE && may_receive && !self->awaits_group)
            waits[count++] = (struct pollfd){.fd = slot->consumer_fd, .events = POLLIN};
    }
    return count;
}

int64_t pool_deadline_ms(const pool_t *self)
{
    int64_t deadline_ms = NEVER;
    for (const slot_t *slot = self->slots; slot < self->slots + self->options->jobs; slot++)
        if (slot->state == SLOT_RUNNING)
            deadline_ms = MIN(deadline_ms, slot->job.deadline_ms);
    return deadline_ms;
}
