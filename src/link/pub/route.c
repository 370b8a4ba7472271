/*
 * Sends to one topic. A route caches pointers into the publisher, which are valid until the publisher's epoch changes.
 */
#include "link/pub/publisher_state.h"

#include <inttypes.h>

#include "base/numbers.h"

enum {
    MOST_IDLE_ROUTES = 16384,
    FIRST_CHECK_MS = 5,
    /* From this size on, a message that several recipient lists want is packed once for all of them. */
    SHARED_SIZE = BATCH_TARGET_SIZE,
};

struct route {
    publisher_t *publisher;
    size_t users;
    list_t idle;
    int64_t stall_timeout_ms;
    senders_t senders;

    uint64_t epoch;
    recipient_list_t **recipient_lists;
    size_t recipient_list_count;
    const selector_t **stored_selectors;
    size_t stored_selector_count;
    bool is_always_stored;
    bool has_selectors;

    /* These describe the message last admitted. */
    recipient_list_t **matched; /* the same as `recipient_lists` if there are no selectors */
    size_t matched_count;
    bool is_stored;
    size_t shared_size;

    slice_t topic;
    char text[];
};

static void clear_plan(route_t *self)
{
    free((void *)self->recipient_lists);
    free((void *)self->stored_selectors);
    self->recipient_lists = self->matched = NULL;
    self->stored_selectors = NULL;
    self->recipient_list_count = self->matched_count = self->stored_selector_count = 0;
    self->epoch = 0;
}

void publisher_free_idle_routes(publisher_t *self, size_t keep)
{
    LIST_EACH (route_t, route, &self->idle_routes, idle) {
        if (self->idle_route_count <= keep)
            return;
        self->idle_route_count--;
        list_remove(&route->idle);
        zhashx_delete(self->routes, route->text);
        clear_plan(route);
        free(route);
    }
}

zjms_err_t route_new(publisher_t *publisher, slice_t topic, int64_t stall_timeout_ms, route_t **self_p)
{
    *self_p = NULL;
    char text[NAME_BUFFER_SIZE];
    if (!name_is_topic(topic) || topic.size >= sizeof text)
        return error_set(ZJMS_EDESTINATION, "%.*s is not a topic", SLICE_ARGS(topic));
    memcpy(text, topic.data, topic.size);
    text[topic.size] = '\0';
    route_t *self = zhashx_lookup(publisher->routes, text);
    if (!self) {
        self = calloc(1, sizeof *self + topic.size + 1);
        if (!self)
            return error_no_memory();
        self->publisher = publisher;
        self->topic = (slice_t){memcpy(self->text, text, topic.size), topic.size};
        zhashx_insert(publisher->routes, text, self);
    } else if (self->users == 0) {
        list_remove(&self->idle);
        publisher->idle_route_count--;
    }
    self->users++;
    self->stall_timeout_ms = stall_timeout_ms;
    *self_p = self;
    return ZJMS_OK;
}

void route_destroy(route_t **self_p)
{
    route_t *self = *self_p;
    *self_p = NULL;
    if (!self || --self->users > 0)
        return;
    list_append(&self->publisher->idle_routes, &self->idle);
    self->publisher->idle_route_count++;
    publisher_free_idle_routes(self->publisher, MOST_IDLE_ROUTES);
}

void route_add_senders(route_t *self, senders_t senders)
{
    if (senders & ~self->senders)
        self->epoch = 0; /* the next plan passes them to the recipient lists */
    self->senders |= senders;
}

static zjms_err_t compile(topic_filter_t *filter)
{
    zjms_err_t err = filter->is_compiled ? ZJMS_OK : selector_compile(filter->selector_text, &filter->selector);
    filter->is_compiled = err == ZJMS_OK;
    return err;
}

static zjms_err_t plan_recipients(route_t *self)
{
    list_t *recipient_lists = &self->publisher->recipient_lists;
    size_t count = 0;
    LIST_EACH (recipient_list_t, recipients, recipient_lists, link)
        count += name_matches(recipients->filter.topic, self->topic);
    if (count == 0)
        return ZJMS_OK;
    /* The second half of the array is for `matched`. */
    self->recipient_lists = (recipient_list_t **)calloc(2 * count, sizeof(recipient_list_t *));
    if (!self->recipient_lists)
        return error_no_memory();
    LIST_EACH (recipient_list_t, recipients, recipient_lists, link) {
        if (!name_matches(recipients->filter.topic, self->topic))
            continue;
        zjms_err_t err = compile(&recipients->filter);
        if (err != ZJMS_OK)
            return error_set(err, "cannot run the selector of a subscriber to %s: %s", self->text, zjms_error_detail());
        self->has_selectors |= recipients->filter.selector != NULL;
        self->recipient_lists[self->recipient_list_count++] = recipients;
        recipients->senders |= self->senders;
    }
    return ZJMS_OK;
}

/* The dispatcher runs the selectors again, so in any doubt it gets the message. */
static void plan_stored(route_t *self)
{
    list_t *all = &self->publisher->stored;
    size_t count = 0;
    self->is_always_stored = (self->publisher->stored_is_unknown && !name_is_temporary(self->topic)) ||
                             key_rules_find(&self->publisher->key_rules, self->topic).size > 0;
    LIST_EACH (stored_subscription_t, stored, all, link)
        if (name_matches(stored->filter.topic, self->topic)) {
            count++;
            self->is_always_stored |= compile(&stored->filter) != ZJMS_OK || !stored->filter.selector;
        }
    if (count == 0 || self->is_always_stored)
        return;
    self->stored_selectors = (const selector_t **)calloc(count, sizeof(selector_t *));
    self->is_always_stored = !self->stored_selectors;
    if (self->is_always_stored)
        return;
    self->has_selectors = true;
    LIST_EACH (stored_subscription_t, stored, all, link)
        if (name_matches(stored->filter.topic, self->topic))
            self->stored_selectors[self->stored_selector_count++] = stored->filter.selector;
}

static zjms_err_t plan(route_t *self)
{
    publisher_t *publisher = self->publisher;
    if (publisher->is_closed)
        return error_set(ZJMS_ECLOSED, "the connection is closed");
    zjms_err_t err = publisher_refresh(publisher);
    if (err != ZJMS_OK || self->epoch == publisher->epoch)
        return err;
    clear_plan(self);
    self->has_selectors = false;
    err = plan_recipients(self);
    if (err != ZJMS_OK)
        return err;
    plan_stored(self);
    self->is_stored = self->is_always_stored;
    self->matched = self->recipient_lists;
    self->matched_count = self->recipient_list_count;
    self->epoch = publisher->epoch;
    return ZJMS_OK;
}

static inline zjms_err_t bring_up_to_date(route_t *self)
{
    const publisher_t *publisher = self->publisher;
    bool is_current = self->epoch == publisher->epoch && !publisher->is_closed && publisher_is_current(publisher);
    return is_current ? ZJMS_OK : plan(self);
}

static zjms_err_t run_selectors(route_t *self, const outgoing_t *message)
{
    buffer_t *scratch = &self->publisher->scratch;
    encoded_message_t encoded;
    if (message->message) {
        message_outline(message->message, scratch, &encoded);
        if (scratch->failed)
            return error_no_memory();
    } else {
        scan_t scan = scan_of(message->encoded);
        if (!encoded_message_scan(&scan, &encoded))
            return error_set(ZJMS_EFORMAT, "the message is malformed");
    }
    const selector_input_t input = {.envelope = &message->batch.envelope, .encoded = &encoded, .delivery_count = 1};

    self->matched = self->recipient_lists ? self->recipient_lists + self->recipient_list_count : NULL;
    self->matched_count = 0;
    for (size_t i = 0; self->matched && i < self->recipient_list_count; i++) {
        const selector_t *selector = self->recipient_lists[i]->filter.selector;
        if (!selector || selector_matches(selector, &input))
            self->matched[self->matched_count++] = self->recipient_lists[i];
    }
    self->is_stored = self->is_always_stored;
    for (size_t i = 0; i < self->stored_selector_count && !self->is_stored; i++)
        self->is_stored = selector_matches(self->stored_selectors[i], &input);
    if (scratch->capacity > MIB)
        buffer_free(scratch);
    return ZJMS_OK;
}

/* Every link that is out of credit is marked as awaited, so that their stall timeouts run at the same time. */
static bool must_wait_for(recipient_list_t *recipients)
{
    if (recipients->batched_cost < recipients->credit || !recipient_list_find_full(recipients))
        return false;
    LIST_EACH (subscriber_link_t, link, &recipients->links, in_recipients)
        if (subscriber_link_may_block(link) && subscriber_link_credit(link) <= 0)
            link->is_awaited = true;
    publisher_check_links_by(recipients->publisher, clock_boot_ms() + FIRST_CHECK_MS);
    return true;
}

zjms_err_t route_admit(route_t *self, const outgoing_t *message)
{
    zjms_err_t err = bring_up_to_date(self);
    if (err == ZJMS_OK && self->has_selectors)
        err = run_selectors(self, message);
    if (err != ZJMS_OK)
        return err;
    bool is_full = false;
    for (size_t i = 0; i < self->matched_count; i++) {
        recipient_list_t *recipients = self->matched[i];
        if (recipients->has_unopened && (err = recipient_list_open(recipients, self->stall_timeout_ms)) != ZJMS_OK)
            return err;
        if (recipients->batched_cost >= recipients->credit)
            is_full |= must_wait_for(recipients);
    }
    return is_full ? ZJMS_EFULL : ZJMS_OK;
}

static subscriber_link_t *awaited_link(const route_t *self)
{
    for (size_t i = 0; self->epoch == self->publisher->epoch && i < self->matched_count; i++)
        LIST_EACH (subscriber_link_t, link, &self->matched[i]->links, in_recipients)
            if (link->is_awaited)
                return link;
    return NULL;
}

zjms_err_t route_explain_full(const route_t *self)
{
    const subscriber_link_t *link = awaited_link(self);
    if (!link)
        return error_set(ZJMS_EFULL, "%s is full: a subscriber is not keeping up", self->text);
    return error_set(
        ZJMS_EFULL,
        "%s is full: the subscriber in process %" PRIu64
        "%s%s is not keeping up (with on_slow = drop, it would miss messages instead of blocking publishers)",
        self->text, link->pid, LINK_LOCATION(link));
}

bool route_wait(route_t *self, condition_t *condition, int64_t deadline_ms)
{
    const subscriber_link_t *link = awaited_link(self);
    return reactor_wait(self->publisher->reactor, condition, link ? link->socket : NULL, deadline_ms);
}

bool route_is_stored(const route_t *self)
{
    return self->is_stored;
}

static void share_frame(void *route, zmq_msg_t *frame)
{
    route_t *self = route;
    for (size_t i = 0; i < self->matched_count; i++)
        recipient_list_send_shared(self->matched[i], frame, self->shared_size);
}

static zjms_err_t publish_shared(route_t *self, const outgoing_t *message, size_t size)
{
    for (size_t i = 0; i < self->matched_count; i++) {
        frame_writer_flush(&self->matched[i]->writer);
        if (!frame_writer_is_empty(&self->matched[i]->writer))
            return error_no_memory();
    }
    frame_writer_t writer;
    frame_writer_init(&writer, self->publisher->reactor, share_frame, self);
    self->shared_size = size;
    topic_head_pack(frame_writer_bytes(&writer), &(topic_head_t){.verb = TOPIC_DATA,
                                                                 .publisher = self->publisher->connection,
                                                                 .position = TOPIC_NEXT_POSITION,
                                                                 .clock_ms = clock_boot_ms()});
    frame_writer_open_batch(&writer, &message->batch);
    buffer_reserve(&writer.bytes, size);
    frame_writer_add(&writer, message);
    zjms_err_t err = frame_writer_flush(&writer);
    if (!frame_writer_is_empty(&writer))
        err = error_no_memory();
    frame_writer_discard(&writer);
    return err;
}

/* A connection to another host can be lost, so every frame on it must state its position. */
static bool crosses_hosts(const route_t *self)
{
    for (size_t i = 0; i < self->matched_count; i++)
        if (self->matched[i]->has_remote)
            return true;
    return false;
}

static inline zjms_err_t publish(route_t *self, const outgoing_t *message, bool must_hold)
{
    size_t count = self->matched_count;
    if (count == 0)
        return ZJMS_OK;
    size_t size = outgoing_size(message);
    if (size >= POOLED_ALONE_SIZE && recipient_lists_send_pooled(self->matched, count, message, size))
        return ZJMS_OK;
    if (count > 1 && size >= SHARED_SIZE && !crosses_hosts(self))
        return publish_shared(self, message, size);
    /* Decide once, before copying. Otherwise the sends to the first lists would look like load to the later ones. */
    bool is_busy = must_hold || frame_writer_is_busy(&self->matched[0]->writer);
    for (size_t i = 0; i < count; i++)
        if (!recipient_list_reserve(self->matched[i], size))
            return error_no_memory();
    for (size_t i = 0; i < count; i++) {
        recipient_list_t *recipients = self->matched[i];
        recipient_list_add(recipients, message, size);
        if (is_busy)
            frame_writer_hold(&recipients->writer);
        else
            frame_writer_flush(&recipients->writer);
    }
    return ZJMS_OK;
}

zjms_err_t route_publish(route_t *self, const outgoing_t *message)
{
    return publish(self, message, false);
}

zjms_err_t route_publish_batch(route_t *self, const batch_t *batch)
{
    zjms_err_t err = bring_up_to_date(self);
    outgoing_t message = {.batch = *batch};
    scan_t messages = scan_of(batch->messages);
    for (uint32_t i = 0; i < batch->count && err == ZJMS_OK && self->recipient_list_count > 0; i++) {
        message.encoded = scan_skip(&messages, 1);
        err = route_admit(self, &message);
        if (err == ZJMS_OK || err == ZJMS_EFULL)
            err = publish(self, &message, true);
        message.batch.envelope.sequence++;
    }
    return err;
}

void route_mark_gap(route_t *self)
{
    if (bring_up_to_date(self) == ZJMS_OK)
        for (size_t i = 0; i < self->recipient_list_count; i++)
            self->recipient_lists[i]->owes_gap = true;
}

bool route_has_credit(route_t *self)
{
    bool is_full = false;
    /* On an error the route counts as ready, because a send would fail at once and not block. */
    if (bring_up_to_date(self) == ZJMS_OK)
        for (size_t i = 0; i < self->recipient_list_count; i++)
            is_full |= must_wait_for(self->recipient_lists[i]);
    return !is_full;
}

bool route_has_stored(route_t *self)
{
    return bring_up_to_date(self) == ZJMS_OK && (self->is_always_stored || self->stored_selector_count > 0);
}
