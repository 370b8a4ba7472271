#include "queue/backlog/dead_letter.h"

#include "base/config/quantity.h"
#include "queue/backlog/backlog.h"

#define PREFIX "JMS_zjms_"

static page_t *repack(page_slice_t slice, slice_t added, uint32_t added_count)
{
    buffer_t messages = {0};
    for (uint32_t i = 0; i < slice.count; i++) {
        encoded_message_t encoded = page_encoded_message(slice.page, slice.index + i);
        encoded_message_repack(&encoded, PREFIX, added, added_count, &messages);
    }
    batch_t batch = page_slice_batch(slice);
    batch.messages = buffer_slice(&messages);
    page_t *page = messages.failed ? NULL : page_new(&batch, 0);
    buffer_free(&messages);
    /* If the added properties would exceed the size limit, keep the message and leave them out. */
    return page ? page : page_slice_copy(slice, 0);
}

static const struct {
    const char *name;
    const char *event; /* This is the wording for the log. */
} causes[] = {
    [DEAD_LETTER_MAX_DELIVERIES] = {"max_deliveries", "reached max_deliveries"},
    [DEAD_LETTER_REJECTED] = {"rejected", "was rejected"},
    [DEAD_LETTER_EXPIRED] = {"expired", "expired"},
    [DEAD_LETTER_MAX_AGE] = {"max_age", "reached max_age"},
};

/* This says where a dead letter comes from, and why. */
typedef struct {
    const char *queue;        /* For a subscription, this names its queue. */
    const char *subscription; /* This is the subscription's name, or NULL. */
    dead_letter_cause_t cause;
    delivery_failure_t failure;
    int64_t max_age_ms;
} story_t;

typedef struct {
    buffer_t packed;
    uint32_t count;
} added_t;

/* The caller packs the value next. */
static buffer_t *add_property(added_t *self, const char *name)
{
    self->count++;
    pack_text(&self->packed, name);
    return &self->packed;
}

static void pack_reason(buffer_t *out, const story_t *story, unsigned deliveries)
{
    buffer_t text = {0};
    buffer_printf(&text, "%s", causes[story->cause].name);
    if (story->cause == DEAD_LETTER_MAX_DELIVERIES) {
        buffer_printf(&text, ": delivered %u times and never acknowledged", deliveries);
    } else if (story->cause == DEAD_LETTER_EXPIRED) {
        buffer_printf(&text, ": its time to live passed");
    } else if (story->cause == DEAD_LETTER_MAX_AGE) {
        buffer_printf(&text, ": it was not consumed within ");
        quantity_print_duration(story->max_age_ms, &text);
    }
    if (story->failure.reason.size > 0)
        buffer_printf(&text, "%s: %.*s", story->cause == DEAD_LETTER_REJECTED ? "" : "; the last failure",
                      SLICE_ARGS(story->failure.reason));
    pack_str(out, buffer_slice(&text));
    out->failed |= text.failed;
    buffer_free(&text);
}

static page_t *make_dead_letters(engine_t *engine, page_slice_t slice, const story_t *story, slice_t origin)
{
    const batch_t *batch = &slice.page->batch;
    added_t added = {0};
    pack_reason(add_property(&added, PREFIX "reason"), story, page_slice_mark(slice));
    pack_text(add_property(&added, PREFIX "cause"), causes[story->cause].name);
    pack_str(add_property(&added, PREFIX "origin"), origin);
    pack_int(add_property(&added, PREFIX "dead_lettered_at"), engine->wall_ms);
    pack_int(add_property(&added, PREFIX "deliveries"), page_slice_mark(slice));
    if (story->failure.exit_status != NO_EXIT_STATUS)
        pack_int(add_property(&added, PREFIX "exit_status"), story->failure.exit_status);
    if (batch->envelope.expiration_ms != 0 && batch->expires_ms != NEVER)
        pack_int(add_property(&added, PREFIX "time_left"), batch->expires_ms - engine->now_ms);
    if (story->subscription) {
        pack_text(add_property(&added, PREFIX "subscription"), story->subscription);
        pack_text(add_property(&added, PREFIX "subscription_id"), story->queue);
    }
    if (added.packed.failed)
        abort();
    page_t *page = repack(slice, buffer_slice(&added.packed), added.count);
    buffer_free(&added.packed);
    page->batch.born_ms = engine->now_ms;
    page->batch.expires_ms = NEVER;
    page->batch.due_ms = BATCH_AT_ONCE;
    return page;
}

static void send_dead_letters(engine_t *engine, page_slice_t slice, const story_t *story)
{
    slice_t origin = story->subscription ? slice.page->batch.envelope.destination : slice_of(story->queue);
    slice_t bare = name_is_temporary(origin) ? slice_of("temporary") : name_bare(origin);
    char name[NAME_BUFFER_SIZE];
    snprintf(name, sizeof name, NAME_QUEUE NAME_DEAD_LETTERS "%.*s", SLICE_ARGS(bare));
    page_t *page = make_dead_letters(engine, slice, story, origin);

    queue_t *dead_letters;
    queue_route(engine, slice_of(name), true, &dead_letters);
    dead_letters->counters.enqueued += slice.count;
    if (story->subscription)
        engine->backlog->last_dead_letter_queue = dead_letters->number;
    /* Log only when the dead-letter queue was empty, so that many dead letters do not flood the log. */
    if (dead_letters->count == 0)
        engine_warn(engine, "a message of %.*s %s and is now in %s", SLICE_ARGS(origin), causes[story->cause].event,
                    name);
    /* Another host may have the original, and would deliver it again if a crash here lost its settlement. */
    backlog_append(dead_letters, page, true);
}

void dead_letter_send(queue_t *queue, page_slice_t slice, dead_letter_cause_t cause)
{
    announcement_t facts = {0};
    queue->engine->backlog->hooks->describe_subscription(queue, &facts);
    queue->counters.dead_lettered += slice.count;
    range_t all = {page_slice_position(slice), page_slice_position(slice) + slice.count};
    /* A message with a note goes alone, since the others do not share its properties. */
    for (page_slice_t part = slice; page_slice_position(part) < all.to; part.index += part.count) {
        range_t alike = {page_slice_position(part), all.to};
        const failure_note_t *note = failure_note_of_first(queue, &alike, page_slice_mark(part));
        story_t story = {
            queue->name, facts.subscription_name, cause, {.exit_status = NO_EXIT_STATUS}, queue->policy.max_age_ms};
        part.count = (uint32_t)(alike.to - alike.from);
        if (note)
            story.failure = note->failure;
        send_dead_letters(queue->engine, part, &story);
    }
}

void dead_letter_reject(engine_t *engine, const definition_t *source, page_t *page, delivery_failure_t failure)
{
    const char *queue =
        source->key.name ? engine->backlog->hooks->subscription_queue_name(engine, &source->key) : source->destination;
    send_dead_letters(engine, (page_slice_t){page, 0, page->batch.count},
                      &(story_t){queue ? queue : "", source->key.name, DEAD_LETTER_REJECTED, failure, 0});
}

static scan_t scan_property(page_slice_t slice, const char *name)
{
    encoded_message_t encoded = page_encoded_message(slice.page, slice.index);
    return scan_of(encoded_message_property(&encoded, slice_of(name)));
}

int64_t dead_letter_expiry(page_slice_t slice)
{
    const batch_t *batch = &slice.page->batch;
    if (batch->expires_ms != NEVER || batch->envelope.expiration_ms == 0 || batch->envelope.expiration_ms == NEVER)
        return batch->expires_ms;
    scan_t property = scan_property(slice, PREFIX "time_left");
    int64_t left_ms = scan_int(&property);
    /*
     * A dead letter of release 1.0 lacks the property, and counts its age from the send. Both headers come from one
     * reading of the sender's clock, so their difference is right even if that clock is not.
     */
    if (property.failed &&
        __builtin_sub_overflow(batch->envelope.expiration_ms, batch->envelope.timestamp_ms, &left_ms))
        return NEVER;
    return left_ms > NEVER / 4 ? NEVER : batch->born_ms + MAX(left_ms, 0);
}

page_t *dead_letter_revive(page_slice_t slice)
{
    return repack(slice, (slice_t){0}, 0);
}

slice_t dead_letter_subscription(page_slice_t slice)
{
    scan_t value = scan_property(slice, PREFIX "subscription_id");
    return scan_str(&value);
}
