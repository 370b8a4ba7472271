#include "client/tap.h"

#include <stdlib.h>

#include "client/consumer.h"
#include "client/group.h"

struct kept {
    list_t link;
    claimant_t claimant;
    int64_t due_ms; /* once it is returned */
    arrival_t arrival;
};

static void on_ready(void *user)
{
    tap_t *self = user;
    consumer_wake(self->consumer);
}

zjms_err_t tap_new(zjms_consumer_t *consumer, slice_t topic, criteria_t criteria, tap_t **self_p)
{
    zjms_session_t *session = consumer->session;
    zjms_connection_t *connection = session->connection;
    tap_t *self = calloc(1, sizeof *self);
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
    group_share_with_slow_hosts(connection, &session->gate, &late);
    subscriber_set_late_hosts(self->subscriber, late);
    *self_p = self;
    err = session_check(session);
    if (err != ZJMS_OK)
        tap_destroy(self_p);
    return err;
}

static void discard(tap_t *self, kept_t *kept)
{
    list_remove(&kept->link);
    block_release(kept->arrival.block);
    if (self->spare)
        free(kept);
    else
        self->spare = kept;
}

void tap_destroy(tap_t **self_p)
{
    tap_t *self = *self_p;
    *self_p = NULL;
    if (!self)
        return;
    unacked_detach(&self->consumer->session->unacked, NULL, self);
    LIST_EACH (kept_t, kept, &self->unsettled, link)
        discard(self, kept);
    LIST_EACH (kept_t, kept, &self->returned, link)
        discard(self, kept);
    reactor_stop_timer(&self->redelivery);
    subscriber_destroy(&self->subscriber);
    free(self->spare);
    free(self);
}

static kept_t *first_due(tap_t *self)
{
    if (list_is_empty(&self->returned))
        return NULL;
    int64_t now_ms = clock_boot_ms();
    LIST_EACH (kept_t, kept, &self->returned, link) {
        if (kept->due_ms > now_ms) {
            reactor_start_timer(self->consumer->session->connection->reactor, &self->redelivery, kept->due_ms);
            break;
        }
        if (now_ms < kept->arrival.expires_ms)
            return kept;
        discard(self, kept);
    }
    return NULL;
}

bool tap_is_ready(tap_t *self)
{
    return first_due(self) || subscriber_is_ready(self->subscriber);
}

arrival_t *tap_take(tap_t *self)
{
    self->next_kept = first_due(self);
    if (self->next_kept)
        self->next = self->next_kept->arrival;
    else if ((!self->spare && !(self->spare = calloc(1, sizeof *self->spare))) ||
             !subscriber_take(self->subscriber, &self->next))
        return NULL;
    self->next.acknowledger = self->consumer->session->acknowledger;
    self->next.tag = 0;
    self->next.is_acknowledged = false;
    self->next.missed += self->dropped_untold;
    self->dropped_untold = 0;
    return &self->next;
}

static kept_t *keep_next(tap_t *self)
{
    kept_t *kept = self->next_kept;
    if (!kept) {
        kept = self->spare;
        self->spare = NULL;
        block_retain(self->next.block);
    }
    kept->claimant = NULL;
    kept->arrival = self->next;
    return kept;
}

kept_t *tap_hand_over(tap_t *self, bool must_keep)
{
    kept_t *kept = must_keep ? keep_next(self) : NULL;
    if (kept)
        list_append(&self->unsettled, &kept->link);
    else if (self->next_kept)
        discard(self, self->next_kept);
    return kept;
}

void tap_put_back(tap_t *self)
{
    kept_t *kept = keep_next(self);
    kept->due_ms = 0;
    list_remove(&kept->link);
    list_append(self->returned.next, &kept->link);
}

void tap_acknowledge(tap_t *self, claimant_t claimant)
{
    LIST_EACH (kept_t, kept, &self->unsettled, link) {
        if (kept->claimant == claimant)
            discard(self, kept);
    }
}

void tap_acknowledge_one(tap_t *self, kept_t *kept)
{
    discard(self, kept);
}

static int64_t due_after(const tap_t *self, int64_t delay_ms)
{
    delay_ms = policy_delay_ms(&self->policy, delay_ms);
    return delay_ms == 0 ? 0 : time_after(clock_boot_ms() + 1, delay_ms);
}

/* Put it before `place` among the returned ones, unless it is out of deliveries. */
static void give_back(tap_t *self, kept_t *kept, int64_t due_ms, list_t *place)
{
    if (self->policy.max_deliveries > 0 && kept->arrival.delivery_count >= self->policy.max_deliveries) {
        self->dropped++;
        self->dropped_untold++;
        discard(self, kept);
        return;
    }
    kept->arrival.delivery_count++;
    kept->arrival.missed = 0;
    kept->arrival.missed_unknown = false;
    kept->due_ms = due_ms;
    list_append(place, &kept->link);
}

void tap_give_back(tap_t *self, claimant_t claimant, int64_t delay_ms)
{
    int64_t due_ms = due_after(self, delay_ms);
    /* They are older than any returned message that is due at the same time. */
    list_t *place = self->returned.next;
    while (place != &self->returned && CONTAINER_OF(place, kept_t, link)->due_ms < due_ms)
        place = place->next;
    LIST_EACH (kept_t, kept, &self->unsettled, link) {
        if (kept->claimant == claimant)
            give_back(self, kept, due_ms, place);
    }
    consumer_wake(self->consumer);
}

void tap_give_back_one(tap_t *self, kept_t *kept, int64_t delay_ms)
{
    int64_t due_ms = due_after(self, delay_ms);
    list_t *place = &self->returned;
    while (place->previous != &self->returned && CONTAINER_OF(place->previous, kept_t, link)->due_ms > due_ms)
        place = place->previous;
    give_back(self, kept, due_ms, place);
    consumer_wake(self->consumer);
}

bool tap_assign(tap_t *self, claimant_t claimant)
{
    bool had_any = false;
    LIST_EACH (kept_t, kept, &self->unsettled, link) {
        if (kept->claimant)
            continue;
        kept->claimant = claimant;
        had_any = true;
    }
    return had_any;
}
