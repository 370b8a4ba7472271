/* Creates and destroys a subscriber, and hands the messages in its inbox to the application. */
#include "link/sub/subscriber_state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/name.h"
#include "link/io/network.h"
#include "selector/selector.h"

enum { CONNECTION_BACKLOG = 4096 };

void subscriber_note_gap(subscriber_t *self, gap_t gap)
{
    if (gap.is_unknown || self->inbox.gap.missed == 0)
        counter_add(&self->counters->gaps, 1);
    counter_add(&self->counters->unknown_gaps, gap.is_unknown);
    counter_add(&self->counters->missed, gap.missed);
    if (self->sink) {
        self->sink->on_gap(self->user, gap);
        return;
    }
    self->trailing_unknowns = (self->inbox.gap.is_unknown ? self->trailing_unknowns : 0) + gap.is_unknown;
    self->inbox.gap.missed += gap.missed;
    self->inbox.gap.is_unknown |= gap.is_unknown;
}

void subscriber_withdraw_unknown_gap(subscriber_t *self)
{
    if (self->trailing_unknowns > 0 && --self->trailing_unknowns == 0)
        self->inbox.gap.is_unknown = false;
}

bool subscriber_is_stalled(subscriber_t *self)
{
    if (self->charged_cost <= SUBSCRIBER_LIMIT) {
        self->over_since_ms = 0;
        return false;
    }
    int64_t now_ms = clock_boot_ms();
    if (self->over_since_ms == 0 || self->over_received != self->counters->received) {
        self->over_since_ms = now_ms;
        self->over_received = self->counters->received;
    }
    return now_ms >= time_after(self->over_since_ms, self->stall_timeout_ms);
}

bool subscriber_release_due(subscriber_t *self)
{
    bool any = inbox_release_due(&self->inbox, clock_boot_ms());
    reactor_start_timer(self->reactor, &self->due, inbox_next_due(&self->inbox));
    return any;
}

static void on_due(void *subscriber)
{
    subscriber_t *self = subscriber;
    if (subscriber_release_due(self))
        self->on_ready(self->user);
}

static inline void account(subscriber_t *self, const inbox_entry_t *entry, uint64_t count, uint64_t cost)
{
    counter_add(&self->counters->waiting, -count);
    if (entry->charge == CHARGE_CREDIT) {
        self->charged_cost -= cost;
        publisher_link_release(self, entry->credit_link, cost);
    } else if (entry->charge != CHARGE_NONE) {
        *(entry->charge == CHARGE_DELAYED ? &self->uncharged_cost : &self->droppable_cost) -= cost;
    }
}

/* Take a batch out of the inbox, with any messages that it still has. */
static void remove_entry(subscriber_t *self, inbox_entry_t *entry)
{
    inbox_remove(&self->inbox, entry);
    account(self, entry, inbox_entry_count(entry), inbox_entry_cost(entry));
    if (entry->credit_link)
        publisher_link_drop_entry(entry->credit_link);
    if (entry->key)
        conflation_forget(self, entry);
}

void subscriber_drop_entry(subscriber_t *self, inbox_entry_t *entry, bool is_missed)
{
    if (is_missed) {
        counter_add(&self->counters->gaps, entry->gap.missed == 0);
        counter_add(&self->counters->missed, inbox_entry_count(entry));
        entry->gap.missed += inbox_entry_count(entry);
    }
    remove_entry(self, entry);
    inbox_entry_destroy(&entry);
}

/* Returns whether it passed over the entry's next message, which the last values have made needless. */
static bool pass_covered(subscriber_t *self, inbox_entry_t *entry)
{
    encoded_message_t encoded;
    scan_t messages = entry->messages;
    if (entry->charge == CHARGE_NONE || !snapshot_may_cover(self->snapshot, &entry->batch.envelope) ||
        !encoded_message_scan(&messages, &encoded) ||
        !snapshot_covers(self->snapshot, &entry->batch.envelope, entry->index, &encoded, entry->published_ms))
        return false;
    entry->messages = messages;
    entry->index++;
    account(self, entry, 1, topic_cost(1, encoded.whole.size));
    if (inbox_entry_count(entry) == 0)
        subscriber_drop_entry(self, entry, false);
    return true;
}

static inbox_entry_t *pass_undeliverable(subscriber_t *self)
{
    inbox_entry_t *entry;
    while ((entry = inbox_front(&self->inbox))) {
        if (entry->batch.expires_ms != NEVER && entry->batch.expires_ms <= clock_boot_ms()) {
            counter_add(&self->counters->expired, inbox_entry_count(entry));
            subscriber_drop_entry(self, entry, false);
        } else if (!self->snapshot || !pass_covered(self, entry)) {
            break;
        }
    }
    return entry;
}

static inline inbox_entry_t *front_deliverable(subscriber_t *self)
{
    inbox_entry_t *entry = self->catch_up.is_waiting ? NULL : inbox_front(&self->inbox);
    return entry && (entry->batch.expires_ms != NEVER || self->snapshot) ? pass_undeliverable(self) : entry;
}

bool subscriber_take(subscriber_t *self, arrival_t *arrival)
{
    inbox_entry_t *entry;
    while ((entry = front_deliverable(self))) {
        const uint8_t *start = entry->messages.at;
        if (encoded_message_scan(&entry->messages, &arrival->encoded))
            break;
        entry->messages.at = start; /* the rest still has its cost */
        subscriber_drop_entry(self, entry, true);
    }
    if (!entry) {
        inbox_entry_destroy(&self->last_taken);
        return false;
    }
    arrival->block = entry->block;
    arrival->envelope = entry->batch.envelope;
    arrival->index = entry->index++;
    arrival->delivery_count = 1;
    arrival->expires_ms = entry->batch.expires_ms;
    arrival->due_ms = entry->batch.due_ms;
    arrival->missed = entry->gap.missed;
    arrival->missed_unknown = entry->gap.is_unknown;
    arrival->acknowledger = NULL;
    entry->gap = (gap_t){0};

    counter_add(&self->counters->received, 1);
    account(self, entry, 1, topic_cost(1, arrival->encoded.whole.size));
    if (inbox_entry_count(entry) == 0) {
        inbox_entry_destroy(&self->last_taken);
        remove_entry(self, self->last_taken = entry);
    }
    if (self->is_credit_low && !reactor_timer_is_running(&self->progress))
        publisher_links_note_progress(self);
    return true;
}

bool subscriber_is_ready(subscriber_t *self)
{
    return front_deliverable(self) != NULL;
}

gap_t subscriber_next_gap(subscriber_t *self)
{
    front_deliverable(self);
    const inbox_entry_t *entry = inbox_front(&self->inbox);
    return entry ? entry->gap : self->inbox.gap;
}

bool subscriber_has_trailing_gap(subscriber_t *self)
{
    return (self->inbox.gap.missed > 0 || self->inbox.gap.is_unknown) && !self->catch_up.is_waiting &&
           !front_deliverable(self);
}

uint64_t subscriber_gap_total(const subscriber_t *self)
{
    return self->counters->missed + self->counters->unknown_gaps;
}

void subscriber_review(subscriber_t *self)
{
    uint64_t gaps = subscriber_gap_total(self), arrivals = self->inbox.arrivals;
    publisher_links_read_home(self);
    if (late_hosts_remain(&self->late_hosts) && late_hosts_read(&self->late_hosts, self->home))
        subscriber_note_gap(self, (gap_t){.is_unknown = true});
    if (gaps != subscriber_gap_total(self) || arrivals != self->inbox.arrivals)
        self->on_ready(self->user);
}

uint64_t subscriber_missed(subscriber_t *self, uint64_t *unknown_gaps)
{
    subscriber_review(self);
    if (unknown_gaps)
        *unknown_gaps = self->counters->unknown_gaps;
    return self->counters->missed;
}

reactor_socket_t *subscriber_socket(subscriber_t *self)
{
    return self->socket;
}

void subscriber_add_watchers(subscriber_t *self, int change)
{
    socket_add_watchers(self->socket, change);
}

static void on_event(void *subscriber, unsigned event __attribute__((unused)), int fd)
{
    publisher_links_on_disconnection(subscriber, fd);
}

static zjms_err_t listen_for_publishers(subscriber_t *self)
{
    live_name_t name = subscriber_socket_name(self->id);
    char endpoint[HOME_ENDPOINT_SIZE];
    home_endpoint(self->home, name.text, endpoint);
    zjms_err_t err = socket_open(self->reactor, ZMQ_XSUB, publisher_links_on_frame, self, &self->socket);
    if (err != ZJMS_OK)
        return err;
    socket_set_option(self->socket, ZMQ_SNDHWM, TOPIC_UNREAD_LIMIT);
    socket_set_option(self->socket, ZMQ_BACKLOG, CONNECTION_BACKLOG);
    err = socket_monitor(self->socket, ZMQ_EVENT_DISCONNECTED, on_event, self);
    if (err == ZJMS_OK)
        err = socket_bind(self->socket, endpoint);
    return err == ZJMS_OK ? home_share(self->home, name.text) : err;
}

static zjms_err_t announce(subscriber_t *self, const subscriber_config_t *config)
{
    subscriber_record_t record = {.id = self->id,
                                  .host = home_host(self->home),
                                  .connection = config->connection,
                                  .topic = config->topic,
                                  .selector = config->selector,
                                  .no_local = config->no_local,
                                  .on_slow = config->on_slow,
                                  .stall_timeout_ms = config->stall_timeout_ms,
                                  .window = SUBSCRIBER_WINDOW,
                                  .pid = (uint64_t)getpid(),
                                  .client_id = slice_of(config->client_id),
                                  .key_rules = buffer_slice(&self->conflation.rules.texts)};
    network_address_t address;
    if (config->settings && config->settings->listen) {
        zjms_err_t err = network_listen(self->socket, config->settings, &address);
        if (err != ZJMS_OK)
            return err;
        publisher_links_greet(self);
        self->polls_end_records = self->on_slow != ZJMS_ON_SLOW_BLOCK;
        if (self->polls_end_records)
            reactor_start_timer(self->reactor, &self->upkeep, 0);
        record.endpoint = slice_of(address.endpoint);
        record.public_key = slice_of(address.key);
    }
    return subscriber_record_put(self->home, &record);
}

static zjms_err_t check_config(const subscriber_config_t *config)
{
    zjms_err_t err = name_check(config->topic, true);
    if (err == ZJMS_OK && !name_is_topic(config->topic))
        return error_set(ZJMS_EDESTINATION, "%.*s is not a topic", SLICE_ARGS(config->topic));
    selector_t *selector = NULL;
    if (err == ZJMS_OK)
        err = selector_compile(config->selector, &selector);
    selector_destroy(&selector);
    return err;
}

subscriber_t *subscriber_alloc(reactor_t *reactor, const home_t *home, const subscriber_config_t *config)
{
    subscriber_t *self = malloc(sizeof *self);
    if (!self)
        return NULL;
    *self = (subscriber_t){.reactor = reactor,
                           .home = home,
                           .on_slow = config->on_slow,
                           .stall_timeout_ms = config->stall_timeout_ms,
                           .on_ready = config->on_ready,
                           .sink = config->sink,
                           .on_release = config->on_release,
                           .user = config->user,
                           .due = {.fire = on_due, .user = self}};
    inbox_init(&self->inbox);
    return self;
}

zjms_err_t subscriber_new(reactor_t *reactor, const home_t *home, const subscriber_config_t *config,
                          subscriber_t **self_p)
{
    *self_p = NULL;
    zjms_err_t err = check_config(config);
    if (err != ZJMS_OK)
        return err;
    subscriber_t *self = subscriber_alloc(reactor, home, config);
    if (!self)
        return error_no_memory();
    void *file = NULL;
    err = publisher_links_init(self);
    if (err == ZJMS_OK && self->on_slow == ZJMS_ON_SLOW_CONFLATE)
        err = key_rules_read(&self->conflation.rules, home, config->settings);
    if (err == ZJMS_OK)
        err = subscriber_id_new(config->connection, &self->id);
    if (err == ZJMS_OK)
        err = home_map_file(home, subscriber_counters_name(self->id).text, O_CREAT | O_EXCL, sizeof *self->file, &file);
    self->file = file;
    self->counters = file;
    if (err == ZJMS_OK)
        err = listen_for_publishers(self);
    /* A relay has thousands of subscribers, and their descriptors matter more than a hop before the network. */
    if (err == ZJMS_OK && settings_share_memory(config->settings) && !config->sink)
        self->offers = offer_port_open(home, subscriber_offer_port_name(self->id).text);
    if (err == ZJMS_OK)
        err = announce(self, config);
    if (err != ZJMS_OK)
        subscriber_destroy(&self);
    *self_p = self;
    return err;
}

void subscriber_destroy(subscriber_t **self_p)
{
    subscriber_t *self = *self_p;
    if (!self)
        return;
    if (self->home)
        subscriber_record_remove(self->home, self->id);
    inbox_release_due(&self->inbox, NEVER);
    for (inbox_entry_t *entry; (entry = inbox_front(&self->inbox)); inbox_entry_destroy(&entry)) {
        inbox_remove(&self->inbox, entry);
        if (entry->credit_link)
            publisher_link_drop_entry(entry->credit_link);
    }
    conflation_free(self);
    snapshot_destroy(&self->snapshot);
    inbox_entry_destroy(&self->last_taken);
    inbox_free(&self->inbox);
    reactor_stop_timer(&self->due);
    publisher_links_free(self);
    socket_close(&self->socket);
    offer_port_close(&self->offers);
    if (!self->home)
        free(self->file);
    else if (self->file)
        munmap(self->file, sizeof *self->file);
    free(self);
    *self_p = NULL;
}
