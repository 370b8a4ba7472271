#include "queue/binding/coverage.h"

#include "queue/binding/state.h"
#include "queue/binding/subscribe.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"

bool coverage_must_be_whole(engine_t *engine, const definition_t *definition)
{
    return definition->key.is_durable &&
           engine->driver.policy(engine->driver.user, definition->destination).require_all_hosts;
}

static void stop_if_complete(subscription_t *self)
{
    if (barrier_is_complete(&self->barrier))
        barrier_stop(&self->barrier);
}

void coverage_accept(subscription_t *self)
{
    subscription_set_pending(self, false);
    barrier_take_new_members(&self->barrier, false);
    stop_if_complete(self);
    queue_save(self->queue);
    queue_announce(self->queue, true);
    LIST_EACH (consumer_t, consumer, &self->queue->delivery->consumers, queue_link)
        subscribe_review(consumer);
}

static void note_gap(subscription_t *self, const host_t *host)
{
    engine_warn(self->engine,
                "host %s learnt late of subscription %s, which has missed what was published on that host until now",
                host->label, self->definition.key.name);
    self->engine->binding->subscription_counters.gaps++;
    self->has_gap = true;
    queue_save(self->queue);
    if (barrier_is_complete(&self->barrier))
        queue_announce(self->queue, true);
}

static void on_change(barrier_t *barrier, const host_t *answered)
{
    subscription_t *self = CONTAINER_OF(barrier, subscription_t, barrier);
    if (!self->is_pending) {
        if (answered)
            note_gap(self, answered);
        stop_if_complete(self);
    } else if (barrier_is_complete(barrier) ||
               (!barrier_awaits_linked_host(barrier) && !coverage_must_be_whole(self->engine, &self->definition))) {
        coverage_accept(self);
    }
}

static void start_barrier(subscription_t *self)
{
    barrier_start(&self->barrier, self->engine, self->name, on_change);
}

void coverage_begin(subscription_t *self)
{
    start_barrier(self);
    barrier_add_everyone(&self->barrier);
    subscription_set_pending(self, !barrier_is_complete(&self->barrier));
    stop_if_complete(self);
}

/*
 * The former owner may have told a client that the subscription exists. So it is not made pending, as a pending one can
 * be abandoned.
 */
void coverage_adopt(subscription_t *self, bool has_late_hosts)
{
    subscription_set_pending(self, false);
    start_barrier(self);
    LIST_EACH (host_t, host, &self->engine->hosts->members, link)
        if (has_late_hosts && !host->client)
            barrier_add(&self->barrier, host);
}

page_t *coverage_note_arrival(queue_t *queue, const host_t *sender, page_t *page)
{
    subscription_t *self = queue->subscription;
    /*
     * A host's messages can overtake its answer, and count as a yes. A pending subscription still needs the answer,
     * since that also names members.
     */
    if (self && sender && !self->is_pending)
        barrier_note_answer(&self->barrier, sender);
    if (!self || !self->has_gap)
        return page;
    encoded_message_t first = page_encoded_message(page, 0);
    batch_t batch = page->batch;
    buffer_t messages = {0};
    encoded_message_repack_after_gap(&first, &messages);
    buffer_append(&messages, batch.messages.data + first.whole.size, batch.messages.size - first.whole.size);
    batch.messages = buffer_slice(&messages);
    page_t *marked = must_have(messages.failed ? NULL : page_new(&batch, page->marks[0]));
    buffer_free(&messages);
    page_destroy(page);
    self->has_gap = false;
    queue_save(queue);
    return marked;
}

/* coverage = [pending, the next message follows a gap, barrier] */
void coverage_pack(buffer_t *out, const subscription_t *self)
{
    pack_array(out, 3);
    pack_bool(out, self->is_pending);
    pack_bool(out, self->has_gap);
    barrier_pack(out, &self->barrier);
}

void coverage_restore(subscription_t *self, scan_t *scan)
{
    uint32_t unknown_fields = scan_fields(scan, 3);
    start_barrier(self);
    subscription_set_pending(self, scan_bool(scan));
    barrier_take_new_members(&self->barrier, self->is_pending);
    self->has_gap = scan_bool(scan);
    barrier_scan(scan, &self->barrier);
    scan_skip(scan, unknown_fields);
}

/* The engine learns of a subscription only after it is in the registry, where publishers see it. So it is fed here. */
zjms_err_t handle_feeding(client_t *client, command_t *command)
{
    engine_t *engine = client->engine;
    slice_t name = scan_str_or_nil(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    uint32_t count = 0;
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        count += !host->is_retired;
    /* The last values that it was given must be stored first. */
    buffer_t *out = reply_when_synced(engine, reply_address_of(client, command), 2);
    pack_bool(out, !name.data || subscription_for_queue_name(engine, name));
    pack_array(out, count);
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        if (!host->is_retired)
            pack_uid(out, host->id);
    return ZJMS_OK;
}
