/* The relay's live subscribers. Each has a socket and a record, and is shared by all who subscribe to its topic. */
#include "dispatcher/relay/state.h"

#include "base/name.h"
#include "dispatcher/os/descriptors.h"
#include "link/os/headroom.h"

/*
 * An upstream with a selector has publishers filter for it, as a local subscriber does. But each costs every publisher
 * a socket, so past this many on one topic, further selectors share an upstream that has none.
 */
enum { MOST_SELECTIVE_UPSTREAMS = 16 };
/* An upstream takes about five descriptors, and all of them together may have half. */
enum { DESCRIPTORS_FOR_EACH = 10 };

static void on_batch(void *upstream, const batch_t *batch, int64_t published_ms)
{
    filter_offer(upstream, batch, published_ms, true);
}

void upstream_note_gap(upstream_t *self, gap_t gap)
{
    for (feed_t *feed = zhashx_first(self->feeds); feed; feed = zhashx_next(self->feeds)) {
        /* Nobody can tell how many of the missed messages the feed's own selector would have matched. */
        bool is_exact = !feed->selector || self->selector;
        feed_note_gap(feed, is_exact ? gap : (gap_t){.is_unknown = true});
    }
}

static void on_gap(void *upstream, gap_t gap)
{
    upstream_note_gap(upstream, gap);
}

static void on_ready(void *upstream __attribute__((unused)))
{
}

static void review_upstreams(void *relay)
{
    relay_t *self = relay;
    LIST_EACH (upstream_t, upstream, &self->upstreams, in_relay)
        subscriber_review(upstream->subscriber);
    reactor_start_timer(self->reactor, &self->upstream_review, clock_boot_ms() + SUBSCRIBER_REVIEW_MS);
}

static void upstream_free(upstream_t *self)
{
    subscriber_destroy(&self->subscriber);
    zhashx_destroy(&self->feeds);
    zhashx_destroy(&self->feeds_by_key);
    key_rules_free(&self->key_rules);
    free(self->key_identifier);
    free(self->topic);
    free(self->selector);
    free(self);
}

static zjms_err_t upstream_new(relay_t *relay, slice_t topic, slice_t selector, zjms_on_slow_t on_slow,
                               upstream_t **self_p)
{
    static const subscriber_sink_t sink = {on_batch, on_gap};
    const settings_t *settings = relay_settings(relay);
    if (relay->upstream_count >= (size_t)descriptor_limit() / DESCRIPTORS_FOR_EACH)
        return error_set(ZJMS_ERESOURCE,
                         "the dispatcher relays %zu different topics and selectors, which is all that its limit of "
                         "open files allows; raise that limit",
                         relay->upstream_count);
    zjms_err_t err = descriptors_check_for_user();
    if (err != ZJMS_OK)
        return err;
    upstream_t *self = NEW(upstream_t);
    *self = (upstream_t){.relay = relay,
                         .topic = text_copy(topic),
                         .selector = text_copy(selector),
                         .on_slow = on_slow,
                         .feeds = map_by_text()};
    list_init(&self->whole_feeds);
    list_init(&self->selective_feeds);
    /* With no_local, the relay's own publisher passes it over. */
    subscriber_config_t config = {.connection = relay->connection,
                                  .topic = topic,
                                  .selector = selector,
                                  .no_local = true,
                                  .on_slow = on_slow,
                                  .stall_timeout_ms = settings_policy(settings, topic).stall_timeout_ms,
                                  .settings = settings,
                                  .on_ready = on_ready,
                                  .sink = &sink,
                                  .user = self};
    err = subscriber_new(relay->reactor, relay->config.home, &config, &self->subscriber);
    if (err == ZJMS_OK && on_slow == ZJMS_ON_SLOW_CONFLATE)
        err = key_rules_read(&self->key_rules, NULL, settings);
    if (err != ZJMS_OK) {
        upstream_free(self);
        return err;
    }
    self->subscribed = registry_generation(relay->config.home, REGISTRY_SUBSCRIBERS);
    list_append(&relay->upstreams, &self->in_relay);
    if (relay->upstream_count++ == 0) {
        relay->upstream_review = (reactor_timer_t){.fire = review_upstreams, .user = relay};
        reactor_start_timer(relay->reactor, &relay->upstream_review, clock_boot_ms() + SUBSCRIBER_REVIEW_MS);
    }
    if (name_has_wildcards(topic))
        list_append(&relay->wildcard_upstreams, &self->in_wildcards);
    *self_p = self;
    return ZJMS_OK;
}

static upstream_t *find_in_chain(upstream_t *first, slice_t selector, zjms_on_slow_t on_slow)
{
    for (upstream_t *upstream = first; upstream; upstream = upstream->next_on_topic)
        if (upstream->on_slow == on_slow && slice_equals(slice_of(upstream->selector), selector))
            return upstream;
    return NULL;
}

zjms_err_t upstream_open(relay_t *relay, slice_t topic, slice_t selector, zjms_on_slow_t on_slow, upstream_t **self_p)
{
    upstream_t *first = map_find_text(relay->upstreams_by_topic, topic);
    upstream_t *self = find_in_chain(first, selector, on_slow);
    size_t selective_count = 0;
    for (const upstream_t *upstream = first; upstream; upstream = upstream->next_on_topic)
        selective_count += upstream->selector != NULL;
    if (!self && selective_count >= MOST_SELECTIVE_UPSTREAMS) {
        selector = (slice_t){0};
        self = find_in_chain(first, selector, on_slow);
    }
    if (!self) {
        zjms_err_t err = upstream_new(relay, topic, selector, on_slow, &self);
        if (err != ZJMS_OK)
            return err;
        self->next_on_topic = first;
        zhashx_delete(relay->upstreams_by_topic, self->topic);
        zhashx_insert(relay->upstreams_by_topic, self->topic, self);
    }
    subscriber_count_relayed(self->subscriber, ++self->member_count);
    *self_p = self;
    return ZJMS_OK;
}

void upstream_close(upstream_t *self)
{
    subscriber_count_relayed(self->subscriber, --self->member_count);
    if (self->member_count > 0)
        return;
    zhashx_t *by_topic = self->relay->upstreams_by_topic;
    upstream_t *first = zhashx_lookup(by_topic, self->topic), **place = &first;
    while (*place != self)
        place = &(*place)->next_on_topic;
    *place = self->next_on_topic;
    zhashx_delete(by_topic, self->topic);
    if (first)
        zhashx_insert(by_topic, first->topic, first);
    list_remove(&self->in_relay);
    if (--self->relay->upstream_count == 0)
        reactor_stop_timer(&self->relay->upstream_review);
    list_remove(&self->in_wildcards);
    upstream_free(self);
}

void upstream_count_full(upstream_t *self, int change)
{
    self->full_count += (size_t)change;
    subscriber_withhold_credit(self->subscriber, self->full_count > 0);
    if (self->full_count == 0)
        self->relay->waiting_check_ms = 0;
}

bool upstreams_find(relay_t *relay, slice_t topic, bool (*visit)(upstream_t *upstream, const void *user),
                    const void *user)
{
    for (upstream_t *upstream = map_find_text(relay->upstreams_by_topic, topic); upstream;
         upstream = upstream->next_on_topic)
        if (visit(upstream, user))
            return true;
    LIST_EACH (upstream_t, upstream, &relay->wildcard_upstreams, in_wildcards)
        if (name_matches(slice_of(upstream->topic), topic) && visit(upstream, user))
            return true;
    return false;
}
