#include "client/receive/live_source.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "client/receive/last_values.h"
#include "client/rpc/cluster.h"

/* A message is often just behind its gap, and then reports it. */
enum { TRAILING_GAP_DELAY_MS = 100 };

struct retained {
    list_t link;
    unacked_owner_t owner;
    int64_t due_ms; /* set while it is in `returned` */
    arrival_t arrival;
};

static void on_ready(void *user)
{
    live_source_t *self = user;
    source_wake(&self->source);
}

static void review_subscribers(void *receivers)
{
    receivers_t *all = receivers;
    LIST_EACH (session_receiver_t, receiver, &all->list, link) {
        LIST_EACH (source_t, source, &receiver->sources, link) {
            live_source_t *self = live_source_of(source);
            if (self && self->subscriber)
                subscriber_review(self->subscriber);
        }
    }
    reactor_start_timer(all->scope->reactor, &all->subscriber_review, clock_boot_ms() + SUBSCRIBER_REVIEW_MS);
}

static zjms_err_t subscribe_in_home(live_source_t *self, slice_t topic, criteria_t criteria)
{
    session_receiver_t *receiver = self->receiver;
    scope_t *scope = receiver->scope;
    subscriber_config_t config = {.connection = scope->id,
                                  .client_id = scope->client_id,
                                  .settings = scope->settings,
                                  .topic = topic,
                                  .selector = slice_of(criteria.selector),
                                  .no_local = criteria.no_local,
                                  .on_slow = receiver->has_on_slow ? receiver->on_slow : self->policy.on_slow,
                                  .stall_timeout_ms = self->policy.stall_timeout_ms,
                                  .on_ready = on_ready,
                                  .user = self};
    zjms_err_t err = subscriber_new(scope->reactor, scope->home, &config, &self->subscriber);
    if (err != ZJMS_OK)
        return err;
    receivers_t *all = receiver->all;
    if (all->local_subscriber_count++ == 0) {
        all->subscriber_review = (reactor_timer_t){.fire = review_subscribers, .user = all};
        reactor_start_timer(scope->reactor, &all->subscriber_review, clock_boot_ms() + SUBSCRIBER_REVIEW_MS);
    }
    /* Publishers on other hosts must know of it too. */
    late_hosts_t late;
    cluster_sync_with_slow_hosts(scope, receiver->guard, &late);
    subscriber_set_late_hosts(self->subscriber, late);
    return ZJMS_OK;
}

static zjms_err_t subscribe_through_relay(live_source_t *self, slice_t topic, criteria_t criteria)
{
    zjms_err_t err =
        relay_client_new(self->receiver, &self->source, topic, criteria, &self->policy, &self->relay_client);
    if (err == ZJMS_OK)
        self->subscriber = relay_client_subscriber(self->relay_client);
    return err;
}

zjms_err_t live_source_new(session_receiver_t *receiver, source_observer_t *observer, slice_t topic,
                           criteria_t criteria, source_t **source_p)
{
    scope_t *scope = receiver->scope;
    live_source_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    source_init(&self->source, &live_source_ops, receiver, NULL);
    self->receiver = receiver;
    self->policy = settings_policy(scope->settings, topic);
    self->redelivery = (reactor_timer_t){.fire = on_ready, .user = self};
    self->trailing_gap.timer = (reactor_timer_t){.fire = on_ready, .user = self};
    list_init(&self->unsettled);
    list_init(&self->returned);
    zjms_err_t err = (scope_is_network(scope) ? subscribe_through_relay : subscribe_in_home)(self, topic, criteria);
    snapshot_t *snapshot = NULL;
    if (err == ZJMS_OK && (!self->relay_client || relay_client_has_keys(self->relay_client)))
        err = last_values_fetch(scope, receiver->guard, topic, criteria, &snapshot);
    if (err != ZJMS_OK) {
        failure_t failure;
        error_save(&failure, err);
        live_source_ops.close(&self->source);
        return error_restore(&failure);
    }
    if (snapshot)
        subscriber_start_with(self->subscriber, snapshot);
    self->source.observer = observer;
    *source_p = &self->source;
    return ZJMS_OK;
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

static void close_source(source_t *source)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    list_remove(&source->link);
    unacked_detach(&self->receiver->unacked, NULL, self);
    LIST_EACH (retained_t, retained, &self->unsettled, link)
        discard(self, retained);
    LIST_EACH (retained_t, retained, &self->returned, link)
        discard(self, retained);
    reactor_stop_timer(&self->redelivery);
    reactor_stop_timer(&self->trailing_gap.timer);
    if (self->relay_client) {
        relay_client_destroy(&self->relay_client);
    } else if (self->subscriber) {
        subscriber_destroy(&self->subscriber);
        if (--self->receiver->all->local_subscriber_count == 0)
            reactor_stop_timer(&self->receiver->all->subscriber_review);
    }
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
            reactor_start_timer(self->receiver->scope->reactor, &self->redelivery, retained->due_ms);
            break;
        }
        if (now_ms < retained->arrival.expires_ms)
            return retained;
        discard(self, retained);
    }
    return NULL;
}

static uint64_t gap_total(const live_source_t *self)
{
    return self->dropped + subscriber_gap_total(self->subscriber);
}

/* Call it when no message is ready. */
static bool is_trailing_gap_due(live_source_t *self)
{
    trailing_gap_t *gap = &self->trailing_gap;
    if ((self->dropped_unreported == 0 && !subscriber_has_trailing_gap(self->subscriber)) ||
        gap->reported_total == gap_total(self)) {
        gap->is_pending = false;
        return false;
    }
    if (!gap->is_pending)
        reactor_start_timer(self->receiver->scope->reactor, &gap->timer, clock_boot_ms() + TRAILING_GAP_DELAY_MS);
    gap->is_pending = true;
    return !reactor_timer_is_running(&gap->timer);
}

/* The gap stays, for the next message to report too. */
static void report_trailing_gap(live_source_t *self)
{
    gap_t gap = subscriber_next_gap(self->subscriber);
    self->trailing_gap.reported_total = gap_total(self);
    self->trailing_gap.is_pending = false;
    source_observer_t *observer = self->source.observer;
    observer->on_gap(observer, gap.missed + self->dropped_unreported, gap.is_unknown);
}

bool live_source_missed_unknown(live_source_t *self)
{
    subscriber_review(self->subscriber);
    return subscriber_next_gap(self->subscriber).is_unknown;
}

static bool is_ready(source_t *source)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    return !source->end && (first_due(self) || subscriber_is_ready(self->subscriber) || is_trailing_gap_due(self));
}

/* It also returns NULL when there is no memory to retain the message. */
static arrival_t *next(source_t *source)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    if (source->end)
        return NULL;
    self->next_retained = list_is_empty(&self->returned) ? NULL : first_due(self);
    if (self->next_retained) {
        self->next = self->next_retained->arrival;
    } else if (!self->spare && !(self->spare = calloc(1, sizeof *self->spare))) {
        return NULL;
    } else if (!subscriber_take(self->subscriber, &self->next)) {
        if (is_trailing_gap_due(self))
            report_trailing_gap(self);
        return NULL;
    }
    self->trailing_gap.is_pending = false;
    self->next.acknowledger = self->receiver->acknowledger;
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

static bool claim(source_t *source, bool acknowledges, unacked_t *unacked)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    retained_t *retained = acknowledges ? NULL : retain_next(self);
    if (retained)
        list_append(&self->unsettled, &retained->link);
    else if (self->next_retained)
        discard(self, self->next_retained);
    if (unacked)
        unacked_add(unacked, (delivery_source_t){.live_source = self, .retained = retained});
    return true;
}

static void put_back(source_t *source)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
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

static int64_t due_after(const live_source_t *self, int64_t delay_ms, uint32_t delivery_count)
{
    delay_ms = policy_delay_ms(&self->policy, delay_ms, delivery_count);
    return delay_ms == 0 ? 0 : time_after(clock_boot_ms() + 1, delay_ms);
}

/* Insert the message in `returned` before `place`, or drop it if it has reached max_deliveries. */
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
    /* They all wait as long as the one that has failed most often, which keeps their order. */
    uint32_t delivery_count = 1;
    LIST_EACH (retained_t, retained, &self->unsettled, link) {
        if (retained->owner == owner)
            delivery_count = MAX(delivery_count, retained->arrival.delivery_count);
    }
    int64_t due_ms = due_after(self, delay_ms, delivery_count);
    /* These messages are older than any returned one with the same due time, so they go before it. */
    list_t *place = self->returned.next;
    while (place != &self->returned && CONTAINER_OF(place, retained_t, link)->due_ms < due_ms)
        place = place->next;
    LIST_EACH (retained_t, retained, &self->unsettled, link) {
        if (retained->owner == owner)
            schedule_redelivery(self, retained, due_ms, place);
    }
    source_wake(&self->source);
}

void live_source_release_one(live_source_t *self, retained_t *retained, int64_t delay_ms)
{
    int64_t due_ms = due_after(self, delay_ms, retained->arrival.delivery_count);
    list_t *place = &self->returned;
    while (place->previous != &self->returned && CONTAINER_OF(place->previous, retained_t, link)->due_ms > due_ms)
        place = place->previous;
    schedule_redelivery(self, retained, due_ms, place);
    source_wake(&self->source);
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

static void acknowledge(source_t *source)
{
    live_source_acknowledge(CONTAINER_OF(source, live_source_t, source), NULL);
}

/* Publishers send to every subscriber, so they need not know which one is waiting. */
static void set_waiting(source_t *source, bool is_waiting)
{
    (void)source;
    (void)is_waiting;
}

static reactor_socket_t *get_socket(source_t *source)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    return self->relay_client ? rpc_socket(&self->receiver->scope->rpc) : subscriber_socket(self->subscriber);
}

static void add_watchers(source_t *source, int change)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    if (self->relay_client)
        uplink_add_watchers(self->receiver->scope->rpc.uplink, change);
    else
        subscriber_add_watchers(self->subscriber, change);
}

static uint64_t missed(source_t *source)
{
    live_source_t *self = CONTAINER_OF(source, live_source_t, source);
    return self->dropped + subscriber_missed(self->subscriber, NULL);
}

const source_ops_t live_source_ops = {.next = next,
                                      .claim = claim,
                                      .put_back = put_back,
                                      .is_ready = is_ready,
                                      .acknowledge = acknowledge,
                                      .set_waiting = set_waiting,
                                      .socket = get_socket,
                                      .add_watchers = add_watchers,
                                      .missed = missed,
                                      .close = close_source};
