#include "client/receive/live_source.h"

#include <stdlib.h>

#include "client/api/consumer.h"
#include "client/rpc/cluster.h"

struct retained {
    list_t link;
    unacked_owner_t owner;
    int64_t due_ms; /* once it is returned */
    arrival_t arrival;
};

static void on_ready(void *user)
{
    live_source_t *self = user;
    consumer_wake(self->consumer);
}

zjms_err_t live_source_new(zjms_consumer_t *consumer, slice_t topic, criteria_t criteria, live_source_t **self_p)
{
    zjms_session_t *session = consumer->session;
    zjms_connection_t *connection = session->connection;
    live_source_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->consumer = consumer;
    self->policy = settings_policy(connection->settings, topic);
    self->redelivery = (reactor_timer_t){.fire = on_ready, .user = self};
    list_init(&self->unsettled);
    list_init(&self->returned);
    subscriber_config_t config = {.connection = connection->id,
                                  .client_id = connection->client_id,
                                  .settings = connection->settings,
                                  .topic = topic,
                                  .selector = slice_of(criteria.selector),
                                  .no_local = criteria.no_local,
                                  .on_slow = session->has_on_slow ? session->on_slow : self->policy.on_slow,
                                  .stall_timeout_ms = self->policy.stall_timeout_ms,
                                  .on_ready = on_ready,
                                  .user = self};
    zjms_err_t err = subscriber_new(connection->reactor, connection->home, &config, &self->subscriber);
    if (err != ZJMS_OK) {
        free(self);
        return err;
    }
    /* Publishers on other hosts must know of it too. */
    late_hosts_t late;
    cluster_sync_with_slow_hosts(connection, &session->guard, &late);
    subscriber_set_late_hosts(self->subscriber, late);
    *self_p = self;
    err = session_check(session);
    if (err != ZJMS_OK)
        live_source_destroy(self_p);
    return err;
}

static void discard(live_source_t *self, retained_t *retained)
{
    list_remove(&retained->link);
    block_release(retained->arrival.block);
    if (self->spare)
        free(retained);
    else
        self->spare = retained;
}

void live_source_destroy(live_source_t **self_p)
{
    live_source_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    unacked_detach(&self->consumer->session->unacked, NULL, self);
    LIST_EACH (retained_t, retained, &self->unsettled, link)
        discard(self, retained);
    LIST_EACH (retained_t, retained, &self->returned, link)
        discard(self, retained);
    reactor_stop_timer(&self->redelivery);
    subscriber_destroy(&self->subscriber);
    free(self->spare);
    free(self);
}

static retained_t *first_due(live_source_t *self)
{
    if (list_is_empty(&self->returned))
        return NULL;
    int64_t now_ms = clock_boot_ms();
    LIST_EACH (retained_t, retained, &self->returned, link) {
        if (retained->due_ms > now_ms) {
            reactor_start_timer(self->consumer->session->connection->reactor, &self->redelivery, retained->due_ms);
            break;
        }
        if (now_ms < retained->arrival.expires_ms)
            return retained;
        discard(self, retained);
    }
    return NULL;
}

bool live_source_is_ready(live_source_t *self)
{
    return first_due(self) || subscriber_is_ready(self->subscriber);
}

arrival_t *live_source_take(live_source_t *self)
{
    self->next_retained = first_due(self);
    if (self->next_retained)
        self->next = self->next_retained->arrival;
    else if ((!self->spare && !(self->spare = calloc(1, sizeof *self->spare))) ||
             !subscriber_take(self->subscriber, &self->next))
        return NULL;
    self->next.acknowledger = self->consumer->session->acknowledger;
    self->next.tag = 0;
    self->next.is_acknowledged = false;
    self->next.missed += self->dropped_unreported;
    self->dropped_unreported = 0;
    return &self->next;
}

static retained_t *retain_next(live_source_t *self)
{
    retained_t *retained = self->next_retained;
    if (!retained) {
        retained = self->spare;
        self->spare = NULL;
        block_retain(self->next.block);
    }
    retained->owner = NULL;
    retained->arrival = self->next;
    return retained;
}

retained_t *live_source_claim(live_source_t *self, bool must_retain)
{
    retained_t *retained = must_retain ? retain_next(self) : NULL;
    if (retained)
        list_append(&self->unsettled, &retained->link);
    else if (self->next_retained)
        discard(self, self->next_retained);
    return retained;
}

void live_source_put_back(live_source_t *self)
{
    retained_t *retained = retain_next(self);
    retained->due_ms = 0;
    list_remove(&retained->link);
    list_append(self->returned.next, &retained->link);
}

void live_source_acknowledge(live_source_t *self, unacked_owner_t owner)
{
    LIST_EACH (retained_t, retained, &self->unsettled, link) {
        if (retained->owner == owner)
            discard(self, retained);
    }
}

void live_source_acknowledge_one(live_source_t *self, retained_t *retained)
{
    discard(self, retained);
}

static int64_t due_after(const live_source_t *self, int64_t delay_ms)
{
    delay_ms = policy_delay_ms(&self->policy, delay_ms);
    return delay_ms == 0 ? 0 : time_after(clock_boot_ms() + 1, delay_ms);
}

/* Put it before `place` among the returned ones, unless it is out of deliveries. */
static void schedule_redelivery(live_source_t *self, retained_t *retained, int64_t due_ms, list_t *place)
{
    if (self->policy.max_deliveries > 0 && retained->arrival.delivery_count >= self->policy.max_deliveries) {
        self->dropped++;
        self->dropped_unreported++;
        discard(self, retained);
        return;
    }
    retained->arrival.delivery_count++;
    retained->arrival.missed = 0;
    retained->arrival.missed_unknown = false;
    retained->due_ms = due_ms;
    list_append(place, &retained->link);
}

void live_source_release(live_source_t *self, unacked_owner_t owner, int64_t delay_ms)
{
    int64_t due_ms = due_after(self, delay_ms);
    /* They are older than any returned message that is due at the same time. */
    list_t *place = self->returned.next;
    while (place != &self->returned && CONTAINER_OF(place, retained_t, link)->due_ms < due_ms)
        place = place->next;
    LIST_EACH (retained_t, retained, &self->unsettled, link) {
        if (retained->owner == owner)
            schedule_redelivery(self, retained, due_ms, place);
    }
    consumer_wake(self->consumer);
}

void live_source_release_one(live_source_t *self, retained_t *retained, int64_t delay_ms)
{
    int64_t due_ms = due_after(self, delay_ms);
    list_t *place = &self->returned;
    while (place->previous != &self->returned && CONTAINER_OF(place->previous, retained_t, link)->due_ms > due_ms)
        place = place->previous;
    schedule_redelivery(self, retained, due_ms, place);
    consumer_wake(self->consumer);
}

bool live_source_assign(live_source_t *self, unacked_owner_t owner)
{
    bool had_any = false;
    LIST_EACH (retained_t, retained, &self->unsettled, link) {
        if (retained->owner)
            continue;
        retained->owner = owner;
        had_any = true;
    }
    return had_any;
}
