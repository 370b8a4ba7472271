/* Tracks the subscribers in the registry, checks on those that a send waits for, and confirms what was published. */
#include "link/pub/publisher_state.h"

#include <inttypes.h>

#include "registry/joined.h"
#include "registry/subscription.h"

enum { SHORTEST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 200, HEAD_CAPACITY = 128 };

/* A subscriber that dies sends no notice, so one that is waited for is polled, often at first and then less often. */
static int64_t next_check_ms(int64_t since_ms, int64_t now_ms)
{
    return now_ms + MAX(SHORTEST_PAUSE_MS, MIN((now_ms - since_ms) / 4, LONGEST_PAUSE_MS));
}

void publisher_check_links_by(publisher_t *self, int64_t due_ms)
{
    reactor_hasten_timer(self->reactor, &self->check_links, due_ms);
}

void publisher_report_credit(publisher_t *self)
{
    self->must_report_credit = self->is_checking_links;
    if (!self->is_checking_links)
        self->on_credit(self->user);
}

/* Returns true if a send was waiting for this subscriber and can now go on. */
static bool check_link(subscriber_link_t *link, int64_t now_ms)
{
    if (link->socket && subscriber_link_credit(link) <= 0) {
        reactor_read(link->socket);
        subscriber_link_check_gone(link);
    }
    bool was_awaited = link->is_awaited;
    int64_t stall_ms = time_after(link->full_since_ms, link->stall_timeout_ms);
    if (was_awaited && link->recorded_since_ms != NEVER)
        stall_ms = MIN(stall_ms, liveness_deadline(link));
    if (link->is_gone) {
        link->is_awaited = false;
        recipient_list_leave(link);
    } else if (was_awaited && now_ms >= stall_ms) {
        link->is_awaited = false;
        link->is_stalled = true;
        recipient_list_update_credit(link->recipients);
    } else if (was_awaited) {
        publisher_check_links_by(link->publisher, MIN(stall_ms, next_check_ms(link->full_since_ms, now_ms)));
    }
    return was_awaited && !link->is_awaited;
}

static void check_links(void *publisher)
{
    publisher_t *self = publisher;
    int64_t now_ms = clock_boot_ms();
    bool has_credit = false;
    self->is_checking_links = true;
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher)
        has_credit |= check_link(link, now_ms);
    self->is_checking_links = false;
    if (has_credit || self->must_report_credit)
        publisher_report_credit(self);
}

static void forget(publisher_t *self, subscriber_link_t *link)
{
    if (link->is_awaited) {
        self->must_report_credit = true;
        publisher_check_links_by(self, 0);
    }
    condition_signal(&self->confirmations);
    recipient_list_leave(link);
    list_remove(&link->in_publisher);
    zhashx_delete(self->links_by_file, link->file);
    held_free(&link->held);
    free(link->address);
    free(link);
}

static bool is_known(void *publisher, const char *file)
{
    subscriber_link_t *link = zhashx_lookup(((publisher_t *)publisher)->links_by_file, file);
    if (link)
        link->is_listed = true;
    return link != NULL;
}

/* A subscriber joins no list if no_local excludes this connection, or if it is on another host and has no address. */
static zjms_err_t join_recipient_list(subscriber_link_t *link, const subscriber_record_t *subscriber)
{
    if (subscriber->no_local && uid_equals(subscriber->connection, link->publisher->connection))
        return ZJMS_OK;
    if (uid_is_none(subscriber->connection)) {
        link->address = malloc(sizeof *link->address);
        if (!link->address)
            return error_no_memory();
        if (!network_address_read(subscriber->endpoint, subscriber->public_key, link->address))
            return ZJMS_OK;
    }
    return recipient_list_join(link, subscriber->topic, subscriber->selector);
}

static zjms_err_t learn_subscriber(void *publisher, const record_t *record)
{
    publisher_t *self = publisher;
    subscriber_record_t subscriber;
    digest_t file = digest_of(record->key);
    if (!subscriber_record_parse(record, &subscriber) || is_known(self, file.text))
        return ZJMS_OK;
    subscriber_link_t *link = malloc(sizeof *link);
    if (!link)
        return error_no_memory();
    *link = (subscriber_link_t){.publisher = self,
                                .is_listed = true,
                                .id = subscriber.id,
                                .connection = subscriber.connection,
                                .pid = subscriber.pid,
                                .on_slow = subscriber.on_slow,
                                .stall_timeout_ms = subscriber.stall_timeout_ms,
                                .window = MAX(subscriber.window, 1)};
    memcpy(link->file, file.text, sizeof link->file);
    list_init(&link->replay);
    list_init(&link->pool.uncopied);
    zjms_err_t err = held_init(&link->held, link->window, subscriber.key_rules) ? join_recipient_list(link, &subscriber)
                                                                                : error_no_memory();
    if (err != ZJMS_OK) {
        held_free(&link->held);
        free(link->address);
        free(link);
        return err;
    }
    list_append(&self->links, &link->in_publisher);
    zhashx_insert(self->links_by_file, link->file, link);
    return ZJMS_OK;
}

static zjms_err_t read_subscribers(publisher_t *self)
{
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher)
        link->is_listed = false;
    zjms_err_t err = record_each_new(self->home, REGISTRY_SUBSCRIBERS, is_known, learn_subscriber, self);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher)
        if (!link->is_listed)
            forget(self, link);
    return ZJMS_OK;
}

static zjms_err_t learn_subscription(void *publisher, const record_t *record)
{
    publisher_t *self = publisher;
    subscription_record_t subscription;
    if (slice_is(record->key, JOINING_SUBSCRIPTION_KEY))
        return ZJMS_OK;
    if (!subscription_record_parse(record, &subscription)) {
        self->stored_is_unknown = true;
        return ZJMS_OK;
    }
    stored_subscription_t *stored = calloc(1, sizeof *stored);
    if (!stored || topic_filter_init(&stored->filter, subscription.topic, subscription.selector) != ZJMS_OK) {
        free(stored);
        return error_no_memory();
    }
    list_append(&self->stored, &stored->link);
    return ZJMS_OK;
}

static void forget_subscriptions(publisher_t *self)
{
    LIST_EACH (stored_subscription_t, stored, &self->stored, link) {
        topic_filter_free(&stored->filter);
        free(stored);
    }
    list_init(&self->stored);
    self->stored_is_unknown = false;
    self->epoch++;
}

static zjms_err_t read_subscriptions(publisher_t *self)
{
    forget_subscriptions(self);
    const settings_t *settings = self->settings;
    if (settings && settings->listen && settings->peers[0] && !home_has_joined(self->home))
        home_note_unjoined_publish(self->home);
    zjms_err_t err = key_rules_read(&self->key_rules, self->home, self->settings);
    if (err == ZJMS_OK)
        err = record_each(self->home, REGISTRY_SUBSCRIPTIONS, learn_subscription, self);
    uint64_t found = 0;
    for (const list_t *link = self->stored.next; link != &self->stored; link = link->next)
        found++;
    self->stored_is_unknown |= found < subscriptions_expected(self->home);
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
                         void (*on_credit)(void *user), void *user, publisher_t **self_p)
{
    publisher_t *self = *self_p = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (publisher_t){.reactor = reactor,
                          .home = home,
                          .settings = settings,
                          .connection = connection,
                          .on_credit = on_credit,
                          .user = user,
                          .subscribers_generation = UINT64_MAX,
                          .subscriptions_generation = UINT64_MAX,
                          .epoch = 1,
                          .links_by_file = zhashx_new(),
                          .routes = zhashx_new(),
                          .check_links = {.fire = check_links, .user = self}};
    list_init(&self->recipient_lists);
    list_init(&self->links);
    list_init(&self->stored);
    list_init(&self->idle_routes);
    if (buffer_reserve(&self->head, HEAD_CAPACITY))
        return ZJMS_OK;
    publisher_destroy(self_p);
    return error_no_memory();
}

static bool serves(const subscriber_link_t *link, senders_t senders)
{
    return link->socket && !link->is_gone && (senders == ALL_SENDERS || (link->recipients->senders & senders));
}

/* A subscriber that has not answered for too long is skipped. It learns what it missed when it resumes. */
static bool is_waited_for(const subscriber_link_t *link, senders_t senders, int64_t now_ms)
{
    return serves(link, senders) && subscriber_link_is_unconfirmed(link) && now_ms < liveness_deadline(link);
}

static void ask_all(publisher_t *self, senders_t senders, topic_ask_t ask)
{
    reactor_flush(self->reactor);
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher)
        if (serves(link, senders) && link->asked != TOPIC_ASK_END &&
            (ask == TOPIC_ASK_END || link->confirmed < link->recipients->position))
            subscriber_link_mark(link, ask);
}

static zjms_err_t report_unconfirmed(publisher_t *self, senders_t senders)
{
    const subscriber_link_t *first = NULL;
    size_t count = 0;
    int64_t now_ms = clock_boot_ms();
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher) {
        if (!serves(link, senders) || link->confirmed >= link->asked_position || subscriber_link_check_gone(link))
            continue;
        liveness_record_unresponsive(link, now_ms);
        if (is_waited_for(link, senders, now_ms)) {
            first = first ? first : link;
            count++;
        }
    }
    if (!first)
        return ZJMS_OK;
    return error_set(ZJMS_ETIMEDOUT,
                     "%zu live subscriber%s did not confirm the last messages, such as process %" PRIu64
                     "%s%s on %.*s, which may be stopped or cut off",
                     count, count == 1 ? "" : "s", first->pid, LINK_LOCATION(first),
                     SLICE_ARGS(first->recipients->filter.topic));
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
        LIST_EACH (subscriber_link_t, link, &self->links, in_publisher) {
            if (!is_waited_for(link, senders, now_ms) || (is_time_to_check && subscriber_link_check_gone(link)))
                continue;
            socket = link->socket;
            wake_ms = MIN(wake_ms, liveness_deadline(link));
        }
        if (!socket)
            break;
        reactor_wait(self->reactor, &self->confirmations, socket, wake_ms);
    }
    return report_unconfirmed(self, senders);
}

/* Returns `err` if that is an error. Otherwise it reports any subscriber that could not be told what it missed. */
static zjms_err_t end_links(publisher_t *self, zjms_err_t err)
{
    failure_t failure;
    error_save(&failure, err);
    publisher_close_pool(self);
    LIST_EACH (subscriber_link_t, link, &self->links, in_publisher) {
        bool needs_end_record = link->socket && !link->has_ended && !subscriber_link_check_gone(link);
        if (needs_end_record && (err = subscriber_link_leave_end_record(link)) != ZJMS_OK && failure.code == ZJMS_OK &&
            link->confirmed < link->recipients->position)
            error_save(&failure, error_set(err, "cannot tell the subscriber in process %" PRIu64 " what it missed: %s",
                                           link->pid, zjms_error_detail()));
        forget(self, link);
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
    reactor_stop_timer(&self->check_links);
    zhashx_destroy(&self->routes);
    zhashx_destroy(&self->links_by_file);
    key_rules_free(&self->key_rules);
    buffer_free(&self->scratch);
    buffer_free(&self->head);
    curve_key_wipe(&self->cluster_key);
    free(self);
    *self_p = NULL;
}
