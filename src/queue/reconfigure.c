/* Applies new limits and destination settings to a running engine. */
#include "queue/engine.h"

#include "queue/binding/subscription.h"
#include "queue/cluster/remote_delivery.h"
#include "queue/hosts/state.h"
#include "queue/ingest/credit.h"
#include "queue/values/last_values.h"

/* Returns whether its loan_timeout changed. */
static bool reconfigure_queue(queue_t *queue)
{
    bool was_limited = queue_is_limited(queue);
    int64_t loan_timeout_ms = queue->policy.loan_timeout_ms;
    if (name_is_queue(slice_of(queue->name)))
        queue_set_policy(queue, queue_policy_for(queue->engine, queue->name));
    else
        subscription_apply_policy(queue);
    if (!was_limited && queue_is_limited(queue))
        credit_note_new_limit(queue);
    queue_wake(queue);
    return queue->policy.loan_timeout_ms != loan_timeout_ms;
}

static void tell_clients(engine_t *self)
{
    for (client_t *client = zhashx_first(self->clients); client; client = zhashx_next(self->clients)) {
        if (!client->connection || client->host)
            continue;
        buffer_t *out = client_outbox(client);
        command_pack(out, VERB_RECONFIGURED, 0, 1);
        pack_uint(out, user_message_size(client->user, self->config.max_message_size));
    }
}

void engine_reconfigure(engine_t *self, const engine_limits_t *limits)
{
    credit_note_message_size(self, limits->max_message_size);
    self->config.max_memory = limits->max_memory;
    self->config.max_message_size = limits->max_message_size;
    self->config.outcome_retention_ms = limits->outcome_retention_ms;
    bool restarts_loan_timers = false;
    LIST_EACH (queue_t, queue, &self->backlog->queues, link)
        restarts_loan_timers |= reconfigure_queue(queue);
    LIST_EACH (host_t, host, &self->hosts->members, link)
        if (restarts_loan_timers)
            loans_note_link(host);
    last_values_review(self);
    tell_clients(self);
}
