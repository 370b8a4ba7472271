/* The relay's live subscribers. Each has a socket and a record, and is shared by all who subscribe to its topic. */
#include "dispatcher/relay/state.h"

#include "base/name.h"
#include "dispatcher/os/descriptors.h"
#include "link/os/headroom.h"

/*
 * A tap with a selector has publishers filter for it, as a local subscriber does. But each costs every publisher a
 * socket, so past this many on one topic, further selectors share a tap that has none.
 */
enum { MOST_SELECTIVE_TAPS = 16 };
/* A tap takes about five descriptors, and all of them together may have half. */
enum { DESCRIPTORS_FOR_EACH = 10 };

static void on_batch(void *tap, const batch_t *batch, int64_t published_ms)
{
    filter_offer(tap, batch, published_ms, true);
}

void tap_note_gap(tap_t *self, gap_t gap)
{
    for (feed_t *feed = zhashx_first(self->feeds); feed; feed = zhashx_next(self->feeds)) {
        /* Nobody can tell how many of the missed messages the feed's own selector would have matched. */
        bool is_exact = !feed->selector || self->selector;
        feed_note_gap(feed, is_exact ? gap : (gap_t){.is_unknown = true});
    }
}

static void on_gap(void *tap, gap_t gap)
{
    tap_note_gap(tap, gap);
}

static void on_ready(void *tap __attribute__((unused)))
{
}

static void tap_free(tap_t *self)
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

static zjms_err_t tap_new(relay_t *relay, slice_t topic, slice_t selector, zjms_on_slow_t on_slow, tap_t **self_p)
{
    static const subscriber_sink_t sink = {on_batch, on_gap};
    const settings_t *settings = relay_settings(relay);
    if (relay->tap_count >= (size_t)descriptor_limit() / DESCRIPTORS_FOR_EACH)
        return error_set(ZJMS_ERESOURCE,
                         "the dispatcher relays %zu different topics and selectors, which is all that its limit of "
                         "open files allows; raise that limit",
                         relay->tap_count);
    zjms_err_t err = descriptors_check_for_user();
    if (err != ZJMS_OK)
        return err;
    tap_t *self = NEW(tap_t);
    *self = (tap_t){.relay = relay,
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
        tap_free(self);
        return err;
    }
    self->subscribed = registry_generation(relay->config.home, REGISTRY_SUBSCRIBERS);
    list_append(&relay->taps, &self->in_relay);
    relay->tap_count++;
    if (name_has_wildcards(topic))
        list_append(&relay->wildcard_taps, &self->in_wildcards);
    *self_p = self;
    return ZJMS_OK;
}

static tap_t *find_in_chain(tap_t *first, slice_t selector, zjms_on_slow_t on_slow)
{
    for (tap_t *tap = first; tap; tap = tap->next_on_topic)
        if (tap->on_slow == on_slow && slice_equals(slice_of(tap->selector), selector))
            return tap;
    return NULL;
}

zjms_err_t tap_open(relay_t *relay, slice_t topic, slice_t selector, zjms_on_slow_t on_slow, tap_t **self_p)
{
    tap_t *first = map_find_text(relay->taps_by_topic, topic);
    tap_t *self = find_in_chain(first, selector, on_slow);
    size_t selective_count = 0;
    for (const tap_t *tap = first; tap; tap = tap->next_on_topic)
        selective_count += tap->selector != NULL;
    if (!self && selective_count >= MOST_SELECTIVE_TAPS) {
        selector = (slice_t){0};
        self = find_in_chain(first, selector, on_slow);
    }
    if (!self) {
        zjms_err_t err = tap_new(relay, topic, selector, on_slow, &self);
        if (err != ZJMS_OK)
            return err;
        self->next_on_topic = first;
        zhashx_delete(relay->taps_by_topic, self->topic);
        zhashx_insert(relay->taps_by_topic, self->topic, self);
    }
    subscriber_count_relayed(self->subscriber, ++self->member_count);
    *self_p = self;
    return ZJMS_OK;
}

void tap_close(tap_t *self)
{
    subscriber_count_relayed(self->subscriber, --self->member_count);
    if (self->member_count > 0)
        return;
    zhashx_t *by_topic = self->relay->taps_by_topic;
    tap_t *first = zhashx_lookup(by_topic, self->topic), **place = &first;
    while (*place != self)
        place = &(*place)->next_on_topic;
    *place = self->next_on_topic;
    zhashx_delete(by_topic, self->topic);
    if (first)
        zhashx_insert(by_topic, first->topic, first);
    list_remove(&self->in_relay);
    self->relay->tap_count--;
    list_remove(&self->in_wildcards);
    tap_free(self);
}

void tap_count_full(tap_t *self, int change)
{
    self->full_count += (size_t)change;
    subscriber_withhold_credit(self->subscriber, self->full_count > 0);
    if (self->full_count == 0)
        self->relay->waiting_check_ms = 0;
}

bool taps_find(relay_t *relay, slice_t topic, bool (*visit)(tap_t *tap, const void *user), const void *user)
{
    for (tap_t *tap = map_find_text(relay->taps_by_topic, topic); tap; tap = tap->next_on_topic)
        if (visit(tap, user))
            return true;
    LIST_EACH (tap_t, tap, &relay->wildcard_taps, in_wildcards)
        if (name_matches(slice_of(tap->topic), topic) && visit(tap, user))
            return true;
    return false;
}
