/* Keeping up with the registry, watching over subscribers that are waited for, and confirming what was published. */
#include "link/pub/publisher_state.h"

#include <inttypes.h>

#include "registry/subscription.h"

enum { SHORTEST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 200, HEAD_CAPACITY = 128 };

/* A subscriber that dies sends no notice, so one that is waited for is checked: soon at first, then seldom. */
static int64_t next_check_ms(int64_t since_ms, int64_t now_ms)
{
    return now_ms + MAX(SHORTEST_PAUSE_MS, MIN((now_ms - since_ms) / 4, LONGEST_PAUSE_MS));
}

void publisher_patrol_by(publisher_t *self, int64_t due_ms)
{
    reactor_hasten_timer(self->reactor, &self->patrol, due_ms);
}

void publisher_report_room(publisher_t *self)
{
    self->owes_room = self->is_patrolling;
    if (!self->is_patrolling)
        self->on_room(self->user);
}

/* True when a send that waited for it need wait no longer. */
static bool inspect(outlet_t *outlet, int64_t now_ms)
{
    if (outlet->socket && outlet_credit(outlet) <= 0) {
        reactor_read(outlet->socket);
        outlet_check_gone(outlet);
    }
    bool was_awaited = outlet->is_awaited;
    int64_t stall_ms = time_after(outlet->full_since_ms, outlet->stall_timeout_ms);
    if (was_awaited && outlet->noted_since_ms != NEVER)
        stall_ms = MIN(stall_ms, silence_deadline(outlet));
    if (outlet->is_gone) {
        outlet->is_awaited = false;
        channel_leave(outlet);
    } else if (was_awaited && now_ms >= stall_ms) {
        outlet->is_awaited = false;
        outlet->is_stalled = true;
        channel_update_room(outlet->channel);
    } else if (was_awaited) {
        publisher_patrol_by(outlet->publisher, MIN(stall_ms, next_check_ms(outlet->full_since_ms, now_ms)));
    }
    return was_awaited && !outlet->is_awaited;
}

static void patrol(void *publisher)
{
    publisher_t *self = publisher;
    int64_t now_ms = clock_boot_ms();
    bool has_room = false;
    self->is_patrolling = true;
    LIST_EACH (outlet_t, outlet, &self->outlets, known)
        has_room |= inspect(outlet, now_ms);
    self->is_patrolling = false;
    if (has_room || self->owes_room)
        publisher_report_room(self);
}

static void forget(publisher_t *self, outlet_t *outlet)
{
    if (outlet->is_awaited) {
        self->owes_room = true;
        publisher_patrol_by(self, 0);
    }
    condition_signal(&self->confirmations);
    channel_leave(outlet);
    list_remove(&outlet->known);
    zhashx_delete(self->outlets_by_file, outlet->file);
    free(outlet->address);
    free(outlet);
}

static bool is_known(void *publisher, const char *file)
{
    outlet_t *outlet = zhashx_lookup(((publisher_t *)publisher)->outlets_by_file, file);
    if (outlet)
        outlet->is_listed = true;
    return outlet != NULL;
}

/* It joins none if it refuses this connection's messages, or is on another host and gave no address. */
static zjms_err_t join_channel(outlet_t *outlet, const subscriber_record_t *subscriber)
{
    if (subscriber->no_local && uid_equals(subscriber->connection, outlet->publisher->connection))
        return ZJMS_OK;
    if (uid_is_none(subscriber->connection)) {
        outlet->address = malloc(sizeof *outlet->address);
        if (!outlet->address)
            return error_no_memory();
        if (!network_address_read(subscriber->endpoint, subscriber->public_key, outlet->address))
            return ZJMS_OK;
    }
    return channel_join(outlet, subscriber->topic, subscriber->selector);
}

static zjms_err_t learn_subscriber(void *publisher, const record_t *record)
{
    publisher_t *self = publisher;
    subscriber_record_t subscriber;
    digest_t file = digest_of(record->key);
    if (!subscriber_record_parse(record, &subscriber) || is_known(self, file.text))
        return ZJMS_OK;
    outlet_t *outlet = malloc(sizeof *outlet);
    if (!outlet)
        return error_no_memory();
    *outlet = (outlet_t){.publisher = self,
                         .is_listed = true,
                         .id = subscriber.id,
                         .connection = subscriber.connection,
                         .pid = subscriber.pid,
                         .on_slow = subscriber.on_slow,
                         .stall_timeout_ms = subscriber.stall_timeout_ms,
                         .window = MAX(subscriber.window, 1)};
    memcpy(outlet->file, file.text, sizeof outlet->file);
    list_init(&outlet->replay);
    zjms_err_t err = join_channel(outlet, &subscriber);
    if (err != ZJMS_OK) {
        free(outlet->address);
        free(outlet);
        return err;
    }
    list_append(&self->outlets, &outlet->known);
    zhashx_insert(self->outlets_by_file, outlet->file, outlet);
    return ZJMS_OK;
}

static zjms_err_t read_subscribers(publisher_t *self)
{
    LIST_EACH (outlet_t, outlet, &self->outlets, known)
        outlet->is_listed = false;
    zjms_err_t err = record_each_new(self->home, REGISTRY_SUBSCRIBERS, is_known, learn_subscriber, self);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (outlet_t, outlet, &self->outlets, known)
        if (!outlet->is_listed)
            forget(self, outlet);
    return ZJMS_OK;
}

static zjms_err_t learn_subscription(void *publisher, const record_t *record)
{
    publisher_t *self = publisher;
    subscription_record_t subscription;
    if (!subscription_record_parse(record, &subscription)) {
        self->stored_is_unknown = true;
        return ZJMS_OK;
    }
    stored_t *stored = calloc(1, sizeof *stored);
    if (!stored || interest_init(&stored->interest, subscription.topic, subscription.selector) != ZJMS_OK) {
        free(stored);
        return error_no_memory();
    }
    list_append(&self->stored, &stored->link);
    return ZJMS_OK;
}

static void forget_subscriptions(publisher_t *self)
{
    LIST_EACH (stored_t, stored, &self->stored, link) {
        interest_free(&stored->interest);
        free(stored);
    }
    list_init(&self->stored);
    self->stored_is_unknown = false;
    self->epoch++;
}

static zjms_err_t read_subscriptions(publisher_t *self)
{
    forget_subscriptions(self);
    zjms_err_t err = record_each(self->home, REGISTRY_SUBSCRIPTIONS, learn_subscription, self);
    if (err != ZJMS_ECORRUPT && err != ZJMS_EPROTOCOL)
        return err;
    self->stored_is_unknown = true;
    return ZJMS_OK;
}

static zjms_err_t catch_up(publisher_t *self, registry_kind_t kind, uint64_t *seen, zjms_err_t (*read)(publisher_t *))
{
    uint64_t generation = registry_generation(self->home, kind);
    zjms_err_t err = generation == *seen ? ZJMS_OK : read(self);
    if (err == ZJMS_OK)
        *seen = generation;
    return err;
}

zjms_err_t publisher_refresh(publisher_t *self)
{
    zjms_err_t err = catch_up(self, REGISTRY_SUBSCRIBERS, &self->subscribers_generation, read_subscribers);
    if (err == ZJMS_OK)
        err = catch_up(self, REGISTRY_SUBSCRIPTIONS, &self->subscriptions_generation, read_subscriptions);
    return err;
}

zjms_err_t publisher_new(reactor_t *reactor, const home_t *home, const settings_t *settings, uid128_t connection,
                         void (*on_room)(void *user), void *user, publisher_t **self_p)
{
    publisher_t *self = *self_p = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (publisher_t){.reactor = reactor,
                          .home = home,
                          .settings = settings,
                          .connection = connection,
                          .on_room = on_room,
                          .user = user,
                          .subscribers_generation = UINT64_MAX,
                          .subscriptions_generation = UINT64_MAX,
                          .epoch = 1,
                          .outlets_by_file = zhashx_new(),
                          .routes = zhashx_new(),
                          .patrol = {.fire = patrol, .user = self}};
    list_init(&self->channels);
    list_init(&self->outlets);
    list_init(&self->stored);
    list_init(&self->idle_routes);
    if (buffer_reserve(&self->head, HEAD_CAPACITY))
        return ZJMS_OK;
    publisher_destroy(self_p);
    return error_no_memory();
}

static bool serves(const outlet_t *outlet, senders_t senders)
{
    return outlet->socket && !outlet->is_gone && (senders == ALL_SENDERS || (outlet->channel->senders & senders));
}

/* One that has been silent for too long is skipped, and learns what it missed when it is back. */
static bool is_waited_for(const outlet_t *outlet, senders_t senders, int64_t now_ms)
{
    return serves(outlet, senders) && outlet_is_unconfirmed(outlet) && now_ms < silence_deadline(outlet);
}

static void ask_all(publisher_t *self, senders_t senders, topic_ask_t ask)
{
    reactor_flush(self->reactor);
    LIST_EACH (outlet_t, outlet, &self->outlets, known)
        if (serves(outlet, senders) && outlet->asked != TOPIC_ASK_END &&
            (ask == TOPIC_ASK_END || outlet->confirmed < outlet->channel->position))
            outlet_mark(outlet, ask);
}

static zjms_err_t report_unconfirmed(publisher_t *self, senders_t senders)
{
    const outlet_t *first = NULL;
    size_t count = 0;
    int64_t now_ms = clock_boot_ms();
    LIST_EACH (outlet_t, outlet, &self->outlets, known) {
        if (!serves(outlet, senders) || outlet->confirmed >= outlet->asked_position || outlet_check_gone(outlet))
            continue;
        silence_note(outlet, now_ms);
        if (is_waited_for(outlet, senders, now_ms)) {
            first = first ? first : outlet;
            count++;
        }
    }
    if (!first)
        return ZJMS_OK;
    return error_set(ZJMS_ETIMEDOUT,
                     "%zu live subscriber%s left the last messages unconfirmed, such as process %" PRIu64
                     "%s%s on %.*s, which may be stopped or cut off",
                     count, count == 1 ? "" : "s", first->pid, OUTLET_PLACE(first),
                     SLICE_ARGS(first->channel->interest.topic));
}

static zjms_err_t await_answers(publisher_t *self, senders_t senders, int64_t deadline_ms)
{
    int64_t start_ms = clock_boot_ms();
    int64_t check_ms = next_check_ms(start_ms, start_ms);
    for (int64_t now_ms = start_ms; now_ms < deadline_ms; now_ms = clock_boot_ms()) {
        bool is_time_to_check = now_ms >= check_ms;
        if (is_time_to_check)
            check_ms = next_check_ms(start_ms, now_ms);
        reactor_socket_t *socket = NULL;
        int64_t wake_ms = MIN(check_ms, deadline_ms);
        LIST_EACH (outlet_t, outlet, &self->outlets, known) {
            if (!is_waited_for(outlet, senders, now_ms) || (is_time_to_check && outlet_check_gone(outlet)))
                continue;
            socket = outlet->socket;
            wake_ms = MIN(wake_ms, silence_deadline(outlet));
        }
        if (!socket)
            break;
        reactor_wait(self->reactor, &self->confirmations, socket, wake_ms);
    }
    return report_unconfirmed(self, senders);
}

/* Gives `err`, or else why a subscriber could not be told what it missed. */
static zjms_err_t end_links(publisher_t *self, zjms_err_t err)
{
    failure_t failure;
    error_save(&failure, err);
    LIST_EACH (outlet_t, outlet, &self->outlets, known) {
        bool needs_end_record = outlet->socket && !outlet->has_ended && !outlet_check_gone(outlet);
        if (needs_end_record && (err = outlet_leave_end_record(outlet)) != ZJMS_OK && failure.code == ZJMS_OK &&
            outlet->confirmed < outlet->channel->position)
            error_save(&failure, error_set(err, "cannot tell the subscriber in process %" PRIu64 " what it missed: %s",
                                           outlet->pid, zjms_error_detail()));
        forget(self, outlet);
    }
    return error_restore(&failure);
}

zjms_err_t publisher_confirm(publisher_t *self, senders_t senders, int64_t deadline_ms)
{
    ask_all(self, senders, TOPIC_ASK_ACK);
    return await_answers(self, senders, deadline_ms);
}

zjms_err_t publisher_close(publisher_t *self, int64_t deadline_ms)
{
    self->is_closed = true;
    ask_all(self, ALL_SENDERS, TOPIC_ASK_END);
    return end_links(self, await_answers(self, ALL_SENDERS, deadline_ms));
}

void publisher_destroy(publisher_t **self_p)
{
    publisher_t *self = *self_p;
    if (!self)
        return;
    end_links(self, ZJMS_OK);
    publisher_free_idle_routes(self, 0);
    forget_subscriptions(self);
    reactor_stop_timer(&self->patrol);
    zhashx_destroy(&self->routes);
    zhashx_destroy(&self->outlets_by_file);
    buffer_free(&self->scratch);
    buffer_free(&self->head);
    curve_key_wipe(&self->group_key);
    free(self);
    *self_p = NULL;
}
