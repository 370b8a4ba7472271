/*
 * Keeps a feed's frames until its members have been sent them, and decides what a slow member costs.
 *
 * Under on_slow = block, a member that is too far behind makes the feed full, which holds up the publishers. After its
 * stall timeout it no longer does. The frames that only such members, or those that drop, have yet to get are kept up
 * to a limit. Beyond it the oldest go, after those with a newer message for their key if the feed conflates.
 */
#include "dispatcher/relay/state.h"

#include "base/numbers.h"
#include "link/pub/conflate.h"

enum {
    FULL_COST = 2 << 20,
    KEPT_COST = 4 << 20,
    LEAST_SHARE = 16 << 10,
    ENTRY_SIZE = sizeof(replay_frame_t) + 32,
    REVIEW_PERIOD_MS = 20,
};

typedef struct {
    relay_t *relay;
    size_t size;
} frame_owner_t;

static void free_frame(void *bytes, void *hint)
{
    frame_owner_t *owner = hint;
    owner->relay->memory -= owner->size;
    free(owner);
    free(bytes);
}

void feed_make_frame(relay_t *relay, buffer_t *bytes, zmq_msg_t *frame)
{
    frame_owner_t *owner = NEW(frame_owner_t);
    *owner = (frame_owner_t){relay, bytes->capacity + ENTRY_SIZE};
    relay->memory += owner->size;
    bool is_made = !bytes->failed && zmq_msg_init_data(frame, bytes->data, bytes->size, free_frame, owner) == 0;
    must_have(is_made ? frame : NULL);
    *bytes = (buffer_t){0};
}

static replay_frame_t *first_frame(const feed_t *self)
{
    return LIST_FRONT(&self->frames, replay_frame_t, link);
}

static uint64_t kept_cost(const feed_t *self)
{
    const replay_frame_t *first = first_frame(self);
    return first ? self->cost - first->sent_before : 0;
}

static void count_memory(feed_t *self)
{
    relay_t *relay = self->upstream->relay;
    self->conflated_cost = MIN(self->conflated_cost, kept_cost(self));
    uint64_t memory = self->frame_count * ENTRY_SIZE + self->conflated_cost;
    relay->lagging_count += (size_t)((memory > 0) - (self->memory > 0));
    relay->memory += memory - self->memory;
    self->memory = memory;
}

/* Once the relay has used a quarter of max_memory, each feed that lags gets only its share of that. */
static uint64_t within_share(const feed_t *self, uint64_t cost)
{
    const relay_t *relay = self->upstream->relay;
    uint64_t budget = relay_settings(relay)->max_memory / 4;
    return relay->memory <= budget ? cost : MIN(cost, MAX(budget / MAX(relay->lagging_count, 1), LEAST_SHARE));
}

static void set_full(feed_t *self, bool is_full)
{
    if (self->is_full == is_full)
        return;
    self->is_full = is_full;
    list_remove(&self->in_full);
    if (is_full)
        list_append(&self->upstream->relay->full_feeds, &self->in_full);
    upstream_count_full(self->upstream, is_full ? 1 : -1);
}

static bool is_too_far(const feed_t *self, uint64_t cost)
{
    return cost != NO_POSITION && self->cost - cost > within_share(self, FULL_COST);
}

static void note_change(feed_t *self)
{
    if (!list_is_linked(&self->in_changed))
        list_append(&self->upstream->relay->changed_feeds, &self->in_changed);
}

void feed_append(feed_t *self, zmq_msg_t *frame, uint64_t count, uint64_t cost)
{
    replay_frame_t details = {
        .position = self->position, .count = count, .sent_before = self->cost, .sent_after = self->cost + cost};
    must_have(replay_keep(&self->frames, details, frame) ? self : NULL);
    if (!self->first_new)
        self->first_new = LIST_BACK(&self->frames, replay_frame_t, link);
    self->position += count;
    self->cost += cost;
    self->frame_count++;
    self->has_news = true;
    note_change(self);
    if (is_too_far(self, self->awaited_cost))
        set_full(self, true);
}

void feed_note_gap(feed_t *self, gap_t gap)
{
    self->position += gap.missed;
    self->has_news = true;
    note_change(self);
    if (!gap.is_unknown)
        return;
    LIST_EACH (relay_member_t, member, &self->members, in_feed) {
        member->first_unknown = MIN(member->first_unknown, self->position);
        member->last_unknown = self->position;
    }
}

void feed_note_progress(relay_member_t *member)
{
    member->is_stalled = false;
    member->awaited_since_ms = NEVER;
    note_change(member->feed);
}

static void announce_news(feed_t *self)
{
    if (!self->has_news)
        return;
    LIST_EACH (relay_member_t, member, &self->members, in_feed) {
        if (!member->next)
            member->next = self->first_new;
        output_wake(member);
    }
    self->first_new = NULL;
    self->has_news = false;
}

void feeds_announce(relay_t *relay)
{
    LIST_EACH (feed_t, feed, &relay->changed_feeds, in_changed)
        announce_news(feed);
}

void feed_join(upstream_t *upstream, slice_t selector_text, selector_t *selector, uid128_t excluded,
               relay_member_t *member)
{
    buffer_t name = {0};
    buffer_printf(&name, "%s%.*s", uid_text(excluded).text, SLICE_ARGS(selector_text));
    buffer_append(&name, "", 1);
    feed_t *self = zhashx_lookup(upstream->feeds, must_have(name.failed ? NULL : name.data));
    if (self) {
        buffer_free(&name);
        selector_destroy(&selector);
        announce_news(self);
    } else {
        self = NEW(feed_t);
        *self = (feed_t){.upstream = upstream,
                         .name = name.data,
                         .selector = selector,
                         .excluded = excluded,
                         .awaited_cost = NO_POSITION};
        list_init(&self->members);
        list_init(&self->frames);
        zhashx_insert(upstream->feeds, self->name, self);
        filter_add_feed(self);
    }
    if (upstream->on_slow == ZJMS_ON_SLOW_BLOCK)
        self->awaited_cost = MIN(self->awaited_cost, self->cost);
    member->feed = self;
    member->position = self->position;
    list_append(&self->members, &member->in_feed);
}

void feed_leave(relay_member_t *member)
{
    feed_t *self = member->feed;
    list_remove(&member->in_feed);
    note_change(self);
    if (!list_is_empty(&self->members))
        return;
    set_full(self, false);
    replay_trim(&self->frames, UINT64_MAX);
    self->frame_count = 0;
    count_memory(self);
    filter_remove_feed(self);
    list_remove(&self->in_changed);
    zhashx_delete(self->upstream->feeds, self->name);
    selector_destroy(&self->selector);
    free(self->name);
    free(self);
}

static uint64_t cost_reached(const relay_member_t *member)
{
    return member->next ? member->next->sent_before : member->feed->cost;
}

static bool is_awaited(relay_member_t *member)
{
    const feed_t *feed = member->feed;
    const relay_t *relay = feed->upstream->relay;
    if (feed->upstream->on_slow != ZJMS_ON_SLOW_BLOCK || member->is_stalled)
        return false;
    if (!is_too_far(feed, cost_reached(member))) {
        member->awaited_since_ms = NEVER;
        return true;
    }
    member->awaited_since_ms = MIN(member->awaited_since_ms, relay->now_ms);
    /* Each publisher may still use the credit that it has, so enough of them could fill any amount of memory. */
    const settings_t *settings = relay_settings(relay);
    bool is_out_of_memory = relay->memory > settings->max_memory + settings->max_message_size;
    member->is_stalled =
        is_out_of_memory || relay->now_ms >= time_after(member->awaited_since_ms, member->stall_timeout_ms);
    return !member->is_stalled;
}

static void conflate(feed_t *self)
{
    conflate_frames(&self->frames, &self->upstream->key_rules);
    uint64_t start = self->cost;
    self->frame_count = 0;
    LIST_EACH (replay_frame_t, frame, &self->frames, link) {
        uint64_t cost = replay_frame_cost(frame);
        frame->sent_before = self->cost;
        frame->sent_after = self->cost += cost;
        self->frame_count++;
    }
    self->conflated_cost = self->cost - start;
    LIST_EACH (relay_member_t, member, &self->members, in_feed) {
        list_t *place = member->next ? self->frames.next : &self->frames;
        while (place != &self->frames && CONTAINER_OF(place, replay_frame_t, link)->position < member->position)
            place = place->next;
        member->next = list_member(&self->frames, place, offsetof(replay_frame_t, link));
    }
}

/* Free the frames that end at or below `cost`. The members that had yet to get them go on with the first that stays. */
static void drop_until(feed_t *self, uint64_t cost, bool are_any_wanted)
{
    replay_frame_t *kept = NULL;
    LIST_EACH (replay_frame_t, frame, &self->frames, link) {
        if (frame->sent_after > cost) {
            kept = frame;
            break;
        }
        self->frame_count--;
    }
    if (are_any_wanted)
        LIST_EACH (relay_member_t, member, &self->members, in_feed)
            if (member->next && member->next->sent_after <= cost)
                member->next = kept;
    replay_trim(&self->frames, cost);
}

static void review(feed_t *self)
{
    announce_news(self);
    uint64_t slowest = self->cost;
    self->awaited_cost = NO_POSITION;
    LIST_EACH (relay_member_t, member, &self->members, in_feed) {
        slowest = MIN(slowest, cost_reached(member));
        if (is_awaited(member))
            self->awaited_cost = MIN(self->awaited_cost, cost_reached(member));
    }
    set_full(self, is_too_far(self, self->awaited_cost));
    drop_until(self, slowest, false);
    bool conflates = self->upstream->on_slow == ZJMS_ON_SLOW_CONFLATE;
    /* Waiting until the frames have doubled makes the cost for each message constant. */
    if (conflates && kept_cost(self) > within_share(self, KEPT_COST) + 2 * self->conflated_cost)
        conflate(self);
    uint64_t limit = within_share(self, conflates ? TOPIC_CONFLATED_LIMIT : KEPT_COST);
    if ((conflates ? self->conflated_cost : kept_cost(self)) > limit && kept_cost(self) > limit)
        drop_until(self, MIN(self->cost - limit, self->awaited_cost), true);
    count_memory(self);
}

int64_t feeds_review(relay_t *relay)
{
    if (relay->now_ms >= relay->review_ms) {
        relay->review_ms = relay->now_ms + REVIEW_PERIOD_MS;
        LIST_EACH (feed_t, feed, &relay->full_feeds, in_full) {
            note_change(feed);
            /* Only the slow member may stall. If the upstream did, all the others would miss messages too. */
            subscriber_report_progress(feed->upstream->subscriber, relay->now_ms);
        }
    }
    LIST_EACH (feed_t, feed, &relay->changed_feeds, in_changed) {
        review(feed);
        list_remove(&feed->in_changed);
    }
    return list_is_empty(&relay->full_feeds) ? NEVER : relay->review_ms;
}
