/*
 * Publishes for network clients, with flow control.
 *
 * What a client has sent cannot be refused without loss, so it is published even if a subscriber is full. The client is
 * then told VERB_FULL, and asks for credit again. That request waits here until the topic has room. A client that
 * takes no notice has its messages refused, once its overdraft is more than could have been on its way.
 */
#include "dispatcher/relay/state.h"

#include "base/name.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "registry/names.h"
#include "registry/temporary.h"

enum { MOST_TOPICS = 256, LEAST_OVERDRAFT = 1024, MOST_WAITING_SIZE = 4 << 20, WAITING_CHECK_MS = 100 };

typedef struct {
    uint64_t overdraft;
    uint64_t checked_up_to; /* one more than the generation of REGISTRY_TEMPORARIES in which it was seen to exist */
    char name[];
} published_topic_t;

/* A VERB_CREDIT or a VERB_PUBLISH that has not been answered. */
typedef struct {
    list_t in_relay;
    relay_link_t *link;
    uint64_t verb;
    uint64_t request;
    uint64_t needed;
    int64_t deadline_ms;
    slice_t topic;
    slice_t later_fields;
    char bytes[];
} waiting_request_t;

static route_t *open_route(const relay_t *relay, slice_t topic)
{
    route_t *route = NULL;
    route_new(relay->publisher, topic, POLICY_DEFAULTS.stall_timeout_ms, &route);
    return must_have(route);
}

static bool is_upstream_full(upstream_t *upstream, const void *user __attribute__((unused)))
{
    return upstream->full_count > 0;
}

static bool is_full(relay_t *relay, slice_t topic)
{
    route_t *route = open_route(relay, topic);
    bool has_credit = route_has_credit(route);
    route_destroy(&route);
    return !has_credit || (!list_is_empty(&relay->full_feeds) && upstreams_find(relay, topic, is_upstream_full, NULL));
}

static zjms_err_t error_full(slice_t topic)
{
    return error_set(
        ZJMS_EFULL,
        "%.*s is full: a subscriber is not keeping up (with on_slow = drop, it would miss messages instead "
        "of blocking publishers)",
        SLICE_ARGS(topic));
}

static void free_topic(void **topic_p)
{
    free(*topic_p);
}

static published_topic_t *find_topic(const relay_link_t *link, slice_t name)
{
    return link->topics ? map_find_text(link->topics, name) : NULL;
}

/* Past MOST_TOPICS, it lists a topic only if it `must`, and otherwise returns NULL. */
static published_topic_t *note_topic(relay_link_t *link, slice_t name, bool must)
{
    published_topic_t *topic = find_topic(link, name);
    if (topic)
        return topic;
    if (!link->topics) {
        link->topics = map_by_text();
        zhashx_set_destructor(link->topics, free_topic);
    }
    if (zhashx_size(link->topics) >= MOST_TOPICS) {
        link->has_unlisted_topics = true;
        if (!must)
            return NULL;
    }
    topic = must_have(calloc(1, sizeof *topic + name.size + 1));
    zhashx_insert(link->topics, memcpy(topic->name, name.data, name.size), topic);
    return topic;
}

static void clear_overdraft(relay_link_t *link, published_topic_t *topic)
{
    if (!topic)
        return;
    link->overdraft -= topic->overdraft;
    topic->overdraft = 0;
    if (zhashx_size(link->topics) > MOST_TOPICS)
        zhashx_delete(link->topics, topic->name);
}

static bool mark_upstream(upstream_t *upstream, const void *user __attribute__((unused)))
{
    upstream->is_losing_publisher = true;
    return false;
}

static void mark_gap(relay_t *relay, slice_t topic)
{
    route_t *route = open_route(relay, topic);
    route_mark_gap(route);
    route_destroy(&route);
    upstreams_find(relay, topic, mark_upstream, NULL);
}

static void send_gaps(relay_t *relay, bool is_for_all)
{
    publisher_send_gaps(relay->publisher, is_for_all);
    LIST_EACH (upstream_t, upstream, &relay->upstreams, in_relay) {
        if (upstream->is_losing_publisher || (is_for_all && !name_is_temporary(slice_of(upstream->topic))))
            upstream_note_gap(upstream, (gap_t){.is_unknown = true});
        upstream->is_losing_publisher = false;
    }
}

static void report_gap(relay_t *relay, slice_t topic)
{
    mark_gap(relay, topic);
    send_gaps(relay, false);
}

static bool offer_to_upstream(upstream_t *upstream, const void *batch)
{
    subscriber_count_received(upstream->subscriber, ((const batch_t *)batch)->count);
    filter_offer(upstream, batch, upstream->relay->now_ms, false);
    return false;
}

void publish_batch(void *relay_link, const batch_t *batch)
{
    relay_link_t *link = relay_link;
    relay_t *relay = link->relay;
    slice_t name = batch->envelope.destination;
    if (link->is_repeating) {
        report_gap(relay, name);
        return;
    }
    bool was_full = is_full(relay, name);
    published_topic_t *topic = note_topic(link, name, was_full);
    if (was_full) {
        uint64_t size = batch->messages.size + (topic->overdraft == 0 ? LEAST_OVERDRAFT : 0);
        topic->overdraft += size;
        link->overdraft += size;
    } else {
        clear_overdraft(link, topic);
    }
    route_t *route = open_route(relay, name);
    zjms_err_t err = route_publish_batch(route, batch);
    if (err != ZJMS_OK) {
        client_tell_refused(link->client, err, name, 0);
        route_mark_gap(route);
        publisher_send_gaps(relay->publisher, false);
    }
    route_destroy(&route);
    upstreams_find(relay, name, offer_to_upstream, batch);
    if (was_full && !link->is_told_full) {
        command_pack(peer_send_buffer(link->peer), VERB_FULL, 0, 0);
        link->is_told_full = true;
    }
}

static zjms_err_t check_overdraft(relay_link_t *link, slice_t name)
{
    uint64_t limit = 4 * (uint64_t)RELAY_UNREAD_MOST + relay_settings(link->relay)->max_message_size;
    return link->overdraft > limit && is_full(link->relay, name) ? error_full(name) : ZJMS_OK;
}

/* A client checks a temporary topic only now and then, and counts on this meanwhile. */
static zjms_err_t check_temporary(relay_link_t *link, slice_t name)
{
    const home_t *home = link->relay->config.home;
    uint64_t up_to = registry_generation(home, REGISTRY_TEMPORARIES) + 1;
    published_topic_t *topic = find_topic(link, name);
    zjms_err_t err = topic && topic->checked_up_to == up_to ? ZJMS_OK : temporary_check(home, name);
    if (topic && err == ZJMS_OK)
        topic->checked_up_to = up_to;
    return err;
}

zjms_err_t publish_check_send(relay_link_t *link, command_t *command)
{
    scan_t *fields = &command->fields;
    batch_t batch;
    scan_skip(fields, 1);
    uint64_t transaction = scan_uint(fields);
    if (!batch_scan(fields, &batch) || !name_is_topic(batch.envelope.destination))
        return ZJMS_OK;
    link->is_repeating = scan_more(fields) && scan_bool(fields);
    zjms_err_t err =
        name_is_temporary(batch.envelope.destination) ? check_temporary(link, batch.envelope.destination) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    if (transaction == 0)
        return check_overdraft(link, batch.envelope.destination);
    /* If the link ends just after the commit, the live copy never comes. */
    note_topic(link, batch.envelope.destination, false);
    return ZJMS_OK;
}

static size_t size_of(const waiting_request_t *request)
{
    return sizeof *request + request->topic.size + request->later_fields.size;
}

static zjms_err_t start_waiting(relay_link_t *link, waiting_request_t details, int64_t wait_ms)
{
    relay_t *relay = link->relay;
    if (wait_ms == 0 || details.request == 0 || link->waiting_size > MOST_WAITING_SIZE)
        return error_full(details.topic);
    waiting_request_t *self = must_have(malloc(size_of(&details)));
    *self = details;
    self->link = link;
    self->deadline_ms = time_after(clock_boot_ms(), wait_ms);
    self->topic.data = memcpy(self->bytes, details.topic.data, details.topic.size);
    if (details.later_fields.size > 0)
        self->later_fields.data =
            memcpy(self->bytes + details.topic.size, details.later_fields.data, details.later_fields.size);
    link->waiting_size += size_of(self);
    list_append(&relay->waiting_requests, &self->in_relay);
    relay->waiting_check_ms = MIN(relay->waiting_check_ms, self->deadline_ms);
    return ZJMS_OK;
}

static void waiting_request_destroy(waiting_request_t *self)
{
    self->link->waiting_size -= size_of(self);
    list_remove(&self->in_relay);
    free(self);
}

static void note_room(relay_link_t *link, slice_t topic)
{
    link->is_told_full = false;
    clear_overdraft(link, find_topic(link, topic));
}

zjms_err_t publish_handle_credit(relay_link_t *link, command_t *command, bool *is_handled_p)
{
    scan_t *fields = &command->fields;
    waiting_request_t request = {.verb = VERB_CREDIT, .request = command->request, .topic = scan_str(fields)};
    request.needed = scan_uint(fields);
    int64_t wait_ms = scan_int(fields);
    if (fields->failed || !name_is_topic(request.topic))
        return ZJMS_OK;
    request.later_fields = scan_rest(fields);
    *is_handled_p = is_full(link->relay, request.topic);
    if (*is_handled_p)
        return start_waiting(link, request, wait_ms);
    note_room(link, request.topic);
    return ZJMS_OK;
}

zjms_err_t publish_handle(relay_link_t *link, command_t *command)
{
    relay_t *relay = link->relay;
    int64_t wait_ms = scan_int(&command->fields);
    batch_t batch;
    if (!batch_scan(&command->fields, &batch) || !name_is_topic(batch.envelope.destination))
        return error_malformed_fields();
    slice_t topic = batch.envelope.destination;
    zjms_err_t err = find_topic(link, topic) ? ZJMS_OK : topic_check(relay->config.home, relay_settings(relay), topic);
    if (err != ZJMS_OK)
        return err;
    if (check_overdraft(link, topic) != ZJMS_OK) {
        report_gap(relay, topic);
        return error_full(topic);
    }
    batch.envelope.user = slice_of(user_name(link->client->user));
    clock_gauge_shift(&link->client->clock, &batch);
    link->is_repeating = false;
    publish_batch(link, &batch);
    waiting_request_t request = {.verb = VERB_PUBLISH, .request = command->request, .topic = topic};
    if (command->request != 0 && (!is_full(relay, topic) || start_waiting(link, request, wait_ms) != ZJMS_OK))
        reply_pack(peer_send_buffer(link->peer), command->request, 0);
    return ZJMS_OK;
}

/* The engine has the last word on credit, since stored subscriptions may be full too. */
static void pass_to_engine(const waiting_request_t *request)
{
    const relay_t *relay = request->link->relay;
    buffer_t fields = {0};
    pack_str(&fields, request->topic);
    pack_uint(&fields, request->needed);
    pack_int(&fields, request->deadline_ms == NEVER ? ZJMS_FOREVER : MAX(request->deadline_ms - relay->now_ms, 0));
    buffer_append(&fields, request->later_fields.data, request->later_fields.size);
    command_t command = {.verb = VERB_CREDIT, .request = request->request, .fields = scan_of(buffer_slice(&fields))};
    engine_command(relay->config.engine, request->link->client, &command);
    buffer_free(&fields);
}

int64_t publish_review_waiting(relay_t *relay)
{
    if (list_is_empty(&relay->waiting_requests))
        return NEVER;
    if (relay->now_ms < relay->waiting_check_ms)
        return relay->waiting_check_ms;
    relay->waiting_check_ms = relay->now_ms + WAITING_CHECK_MS;
    LIST_EACH (waiting_request_t, request, &relay->waiting_requests, in_relay) {
        bool has_room = !is_full(relay, request->topic);
        if (!has_room && relay->now_ms < request->deadline_ms) {
            relay->waiting_check_ms = MIN(relay->waiting_check_ms, request->deadline_ms);
            continue;
        }
        if (has_room)
            note_room(request->link, request->topic);
        if (request->verb == VERB_PUBLISH) {
            reply_pack(peer_send_buffer(request->link->peer), request->request, 0);
        } else if (has_room) {
            pass_to_engine(request);
        } else {
            zjms_err_t err = error_full(request->topic);
            reply_pack_error(peer_send_buffer(request->link->peer), request->request, err, zjms_error_detail());
        }
        waiting_request_destroy(request);
    }
    return relay->waiting_check_ms;
}

void publish_end(relay_link_t *link, bool is_orderly)
{
    relay_t *relay = link->relay;
    if (link->waiting_size > 0)
        LIST_EACH (waiting_request_t, request, &relay->waiting_requests, in_relay)
            if (request->link == link)
                waiting_request_destroy(request);
    if (link->topics && !is_orderly) {
        for (published_topic_t *topic = zhashx_first(link->topics); topic; topic = zhashx_next(link->topics))
            mark_gap(relay, slice_of(topic->name));
        send_gaps(relay, link->has_unlisted_topics);
    }
    zhashx_destroy(&link->topics);
}
