/*
 * Decides which of an upstream's feeds get each message. Feeds that want a whole batch share one frame. Selectors that
 * compare one identifier with a literal, such as "device = 7", are in an index, so thousands of them cost no more than
 * one.
 */
#include "dispatcher/relay/state.h"

#include "base/numbers.h"

/* What a selector takes above FREE_NS for a message may be a tenth of the time, and run a little ahead of that. */
enum { FREE_NS = 5000, TIME_SHARE = 10, MOST_AHEAD_MS = 1000, NS_IN_MS = 1000000 };

typedef struct {
    const batch_t *batch;
    topic_head_t head;
    list_t feeds; /* those that have selected something */
    zmq_msg_t whole;
    bool has_whole;
} offer_t;

void filter_add_feed(feed_t *feed)
{
    upstream_t *upstream = feed->upstream;
    slice_t identifier;
    bool has_key = feed->selector && !upstream->selector && selector_key(feed->selector, &identifier, &feed->key);
    if (has_key && !upstream->key_identifier) {
        upstream->key_identifier = text_copy(identifier);
        upstream->feeds_by_key = map_by_number();
    }
    if (!has_key || !slice_is(identifier, upstream->key_identifier)) {
        list_append(feed->selector ? &upstream->selective_feeds : &upstream->whole_feeds, &feed->in_upstream);
        return;
    }
    feed->next_with_key = map_find_number(upstream->feeds_by_key, feed->key);
    zhashx_delete(upstream->feeds_by_key, &feed->key);
    zhashx_insert(upstream->feeds_by_key, &feed->key, feed);
}

void filter_remove_feed(feed_t *feed)
{
    if (list_is_linked(&feed->in_upstream)) {
        list_remove(&feed->in_upstream);
        return;
    }
    zhashx_t *index = feed->upstream->feeds_by_key;
    feed_t *first = map_find_number(index, feed->key), **place = &first;
    while (*place != feed)
        place = &(*place)->next_with_key;
    *place = feed->next_with_key;
    zhashx_delete(index, &feed->key);
    if (first)
        zhashx_insert(index, &first->key, first);
}

bool filter_is_too_costly(const feed_t *feed)
{
    return feed->selector_paid_ns == NEVER;
}

static bool excludes(const feed_t *feed, const batch_t *batch)
{
    return !uid_is_none(feed->excluded) && uid_equals(feed->excluded, batch->envelope.origin);
}

static bool matches(feed_t *feed, const selector_input_t *input)
{
    if (filter_is_too_costly(feed))
        return false;
    uint64_t steps = 0;
    bool is_match = selector_matches_counting(feed->selector, input, &steps);
    if (steps <= FREE_NS)
        return is_match;
    int64_t now_ns = clock_boot_ns();
    feed->selector_paid_ns = MAX(feed->selector_paid_ns, now_ns) + TIME_SHARE * (int64_t)(steps - FREE_NS);
    if (feed->selector_paid_ns > now_ns + (int64_t)MOST_AHEAD_MS * NS_IN_MS) {
        feed->selector_paid_ns = NEVER;
        feed->upstream->relay->has_costly_feeds = true;
    }
    return is_match;
}

static void pack_run(feed_t *feed)
{
    batch_pack(&feed->selection, &feed->run);
    feed->selected_count += feed->run.count;
    feed->selected_cost += topic_cost(feed->run.count, feed->run.messages.size);
}

static void consider(offer_t *offer, feed_t *feed, const selector_input_t *input)
{
    if (excludes(feed, offer->batch) || !matches(feed, input))
        return;
    slice_t message = input->encoded->whole;
    batch_t *run = &feed->run;
    if (!list_is_linked(&feed->in_selection)) {
        list_append(&offer->feeds, &feed->in_selection);
        topic_head_pack(&feed->selection, &offer->head);
    } else if (run->messages.data + run->messages.size == message.data) {
        run->count++;
        run->messages.size += message.size;
        return;
    } else {
        pack_run(feed);
    }
    *run = *offer->batch;
    run->envelope.sequence += input->index;
    run->count = 1;
    run->messages = message;
}

static void select_messages(upstream_t *upstream, offer_t *offer)
{
    encoded_message_t encoded;
    selector_input_t input = {.envelope = &offer->batch->envelope, .encoded = &encoded, .delivery_count = 1};
    slice_t identifier = slice_of(upstream->key_identifier);
    scan_t messages = scan_of(offer->batch->messages);
    for (; input.index < offer->batch->count && encoded_message_scan(&messages, &encoded); input.index++) {
        LIST_EACH (feed_t, feed, &upstream->selective_feeds, in_upstream)
            consider(offer, feed, &input);
        feed_t *keyed =
            identifier.data ? map_find_number(upstream->feeds_by_key, selector_key_of(identifier, &input)) : NULL;
        for (; keyed; keyed = keyed->next_with_key)
            consider(offer, keyed, &input);
    }
}

static void give_whole(offer_t *offer, feed_t *feed)
{
    const batch_t *batch = offer->batch;
    if (!offer->has_whole) {
        buffer_t bytes = {0};
        buffer_reserve(&bytes, batch->messages.size + batch->envelope.destination.size + 256);
        topic_head_pack(&bytes, &offer->head);
        batch_pack(&bytes, batch);
        feed_make_frame(feed->upstream->relay, &bytes, &offer->whole);
        offer->has_whole = true;
    }
    feed_append(feed, &offer->whole, batch->count, topic_cost(batch->count, batch->messages.size));
}

static void give_selection(offer_t *offer, feed_t *feed)
{
    list_remove(&feed->in_selection);
    if (feed->run.count == offer->batch->count) {
        buffer_free(&feed->selection);
        give_whole(offer, feed);
        return;
    }
    pack_run(feed);
    zmq_msg_t frame;
    feed_make_frame(feed->upstream->relay, &feed->selection, &frame);
    feed_append(feed, &frame, feed->selected_count, feed->selected_cost);
    zmq_msg_close(&frame);
    feed->selected_count = feed->selected_cost = 0;
}

void filter_offer(upstream_t *upstream, const batch_t *batch, int64_t published_ms, bool is_selected)
{
    offer_t offer = {.batch = batch,
                     .head = {.verb = TOPIC_DATA, .position = TOPIC_NEXT_POSITION, .clock_ms = MAX(published_ms, 0)}};
    list_init(&offer.feeds);
    bool are_all_whole = is_selected && upstream->selector;
    list_t *whole_feeds = are_all_whole ? &upstream->selective_feeds : &upstream->whole_feeds;
    LIST_EACH (feed_t, feed, whole_feeds, in_upstream)
        if (!excludes(feed, batch))
            give_whole(&offer, feed);
    if (!are_all_whole && (upstream->key_identifier || !list_is_empty(&upstream->selective_feeds)))
        select_messages(upstream, &offer);
    LIST_EACH (feed_t, feed, &offer.feeds, in_selection)
        give_selection(&offer, feed);
    if (offer.has_whole)
        zmq_msg_close(&offer.whole);
}
