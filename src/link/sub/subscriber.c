/* Creates and destroys a subscriber, and moves its messages from frames through the inbox to the application. */
#include "link/sub/subscriber_state.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/name.h"
#include "link/io/network.h"
#include "selector/selector.h"

enum {
    CONNECTION_BACKLOG = 4096,
    /* A batch that is a smaller part of a large frame is copied, so that it does not keep the whole frame in memory. */
    SMALLEST_SHARE = 4,
    SMALL_FRAME_SIZE = 1024,
};

void subscriber_note_gap(subscriber_t *self, gap_t gap)
{
    if (gap.is_unknown || self->inbox.gap.missed == 0)
        counter_add(&self->counters->gaps, 1);
    counter_add(&self->counters->unknown_gaps, gap.is_unknown);
    counter_add(&self->counters->missed, gap.missed);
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

static bool release_due(subscriber_t *self)
{
    bool any = inbox_release_due(&self->inbox, clock_boot_ms());
    reactor_start_timer(self->reactor, &self->due, inbox_next_due(&self->inbox));
    return any;
}

static void on_due(void *subscriber)
{
    subscriber_t *self = subscriber;
    if (release_due(self))
        self->on_ready(self->user);
}

static bool add_copy(subscriber_t *self, batch_t batch, slice_t encoded, publisher_link_t *credit_link)
{
    slice_t copy;
    block_t *block = block_new_copy(encoded, &copy);
    if (!block)
        return false;
    batch.envelope.destination.data = copy.data + (batch.envelope.destination.data - encoded.data);
    batch.messages.data = copy.data + (batch.messages.data - encoded.data);
    bool added = inbox_add(&self->inbox, &batch, block, credit_link);
    block_release(block);
    return added;
}

/* `block` holds the batch, or is NULL to have `encoded` copied. */
static bool store_batch(subscriber_t *self, publisher_link_t *link, const batch_t *batch, slice_t encoded,
                        block_t *block)
{
    uint64_t cost = topic_cost(batch->count, batch->messages.size);
    bool is_uncharged = batch->due_ms != BATCH_AT_ONCE && self->uncharged_cost + cost <= SUBSCRIBER_DELAYED_LIMIT;
    publisher_link_t *credit_link = is_uncharged ? NULL : link;
    if (!(block ? inbox_add(&self->inbox, batch, block, credit_link) : add_copy(self, *batch, encoded, credit_link)))
        return false;
    counter_add(&self->counters->waiting, batch->count);
    if (is_uncharged) {
        self->uncharged_cost += cost;
        publisher_link_release(self, link, cost);
    } else {
        self->charged_cost += cost;
        link->entry_count++;
    }
    return true;
}

void subscriber_store(subscriber_t *self, publisher_link_t *link, scan_t batches, zmq_msg_t *frame)
{
    bool is_refused =
        self->on_slow == ZJMS_ON_SLOW_DROP ? self->charged_cost > SUBSCRIBER_LIMIT : subscriber_is_stalled(self);
    size_t batches_size = scan_rest(&batches).size;
    slice_t bytes;
    block_t *block = is_refused ? NULL : frame_into_block(frame, &bytes);
    if (block)
        batches = scan_of((slice_t){bytes.data + bytes.size - batches_size, batches_size});

    while (scan_more(&batches)) {
        slice_t encoded = scan_rest(&batches);
        batch_t batch;
        /* After a malformed batch, the next frame's position shows how many messages were lost. */
        if (!batch_scan(&batches, &batch) || !name_is_topic(batch.envelope.destination))
            break;
        encoded.size -= scan_rest(&batches).size;
        if (link->is_remote)
            clock_gauge_shift(&link->clock, &batch);
        uint64_t cost = topic_cost(batch.count, batch.messages.size);
        link->position += batch.count;
        link->received += cost;
        bool shares_frame = batches_size <= SMALL_FRAME_SIZE || encoded.size >= batches_size / SMALLEST_SHARE;
        if (!block || !store_batch(self, link, &batch, encoded, shares_frame ? block : NULL)) {
            subscriber_note_gap(self, (gap_t){.missed = batch.count});
            publisher_link_release(self, link, cost);
        }
    }
    block_release(block);
    if (self->inbox.delayed_count > 0)
        release_due(self);
}

static inline void account(subscriber_t *self, const inbox_entry_t *entry, uint64_t count, uint64_t cost)
{
    counter_add(&self->counters->waiting, -count);
    if (entry->credit_link) {
        self->charged_cost -= cost;
        publisher_link_release(self, entry->credit_link, cost);
    } else {
        self->uncharged_cost -= cost;
    }
}

/* Drop the inbox's front batch, with any messages that it still has. */
static void drop_front(subscriber_t *self)
{
    inbox_entry_destroy(&self->last_taken);
    inbox_entry_t *entry = self->last_taken = inbox_remove_front(&self->inbox);
    account(self, entry, inbox_entry_count(entry), inbox_entry_cost(entry));
    if (entry->credit_link)
        publisher_link_drop_entry(entry->credit_link);
}

static inline inbox_entry_t *front_unexpired(subscriber_t *self)
{
    inbox_entry_t *entry;
    while ((entry = inbox_front(&self->inbox)) && entry->batch.expires_ms != NEVER &&
           entry->batch.expires_ms <= clock_boot_ms()) {
        counter_add(&self->counters->expired, inbox_entry_count(entry));
        drop_front(self);
    }
    return entry;
}

static void skip_malformed(subscriber_t *self, inbox_entry_t *entry)
{
    entry->gap.missed += inbox_entry_count(entry);
    counter_add(&self->counters->missed, inbox_entry_count(entry));
    counter_add(&self->counters->gaps, 1);
    drop_front(self);
}

bool subscriber_take(subscriber_t *self, arrival_t *arrival)
{
    inbox_entry_t *entry;
    while ((entry = front_unexpired(self))) {
        scan_t messages = entry->messages;
        if (encoded_message_scan(&messages, &arrival->encoded)) {
            entry->messages = messages;
            break;
        }
        skip_malformed(self, entry);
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
    if (inbox_entry_count(entry) == 0)
        drop_front(self);
    if (self->is_credit_low && !reactor_timer_is_running(&self->progress))
        publisher_links_note_progress(self);
    return true;
}

bool subscriber_is_ready(subscriber_t *self)
{
    return front_unexpired(self) != NULL;
}

uint64_t subscriber_missed(subscriber_t *self, uint64_t *unknown_gaps)
{
    publisher_links_read_home(self);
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
                                  .client_id = slice_of(config->client_id)};
    network_address_t address;
    if (config->settings && config->settings->listen) {
        zjms_err_t err = network_listen(self->socket, config->settings, &address);
        if (err != ZJMS_OK)
            return err;
        publisher_links_greet(self);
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

zjms_err_t subscriber_new(reactor_t *reactor, const home_t *home, const subscriber_config_t *config,
                          subscriber_t **self_p)
{
    *self_p = NULL;
    zjms_err_t err = check_config(config);
    if (err != ZJMS_OK)
        return err;
    subscriber_t *self = malloc(sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (subscriber_t){.reactor = reactor,
                           .home = home,
                           .on_slow = config->on_slow,
                           .stall_timeout_ms = config->stall_timeout_ms,
                           .on_ready = config->on_ready,
                           .user = config->user,
                           .due = {.fire = on_due, .user = self}};
    inbox_init(&self->inbox);
    void *file = NULL;
    err = publisher_links_init(self);
    if (err == ZJMS_OK)
        err = subscriber_id_new(config->connection, &self->id);
    if (err == ZJMS_OK)
        err = home_map_file(home, subscriber_counters_name(self->id).text, O_CREAT | O_EXCL, sizeof *self->file, &file);
    self->file = file;
    self->counters = file;
    if (err == ZJMS_OK)
        err = listen_for_publishers(self);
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
    subscriber_record_remove(self->home, self->id);
    inbox_release_due(&self->inbox, NEVER);
    for (inbox_entry_t *entry; (entry = inbox_remove_front(&self->inbox)); inbox_entry_destroy(&entry))
        if (entry->credit_link)
            publisher_link_drop_entry(entry->credit_link);
    inbox_entry_destroy(&self->last_taken);
    inbox_free(&self->inbox);
    reactor_stop_timer(&self->due);
    publisher_links_free(self);
    socket_close(&self->socket);
    if (self->file)
        munmap(self->file, sizeof *self->file);
    free(self);
    *self_p = NULL;
}
