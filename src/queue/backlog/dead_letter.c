#include "queue/backlog/dead_letter.h"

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

/* This says where a dead letter comes from, and why. */
typedef struct {
    const char *queue;        /* For a subscription, this names its queue. */
    const char *subscription; /* This is the subscription's name, or NULL. */
    slice_t reason;
    const char *event; /* This is the wording for the log. */
} cause_t;

static void send_dead_letters(engine_t *engine, page_slice_t slice, const cause_t *cause)
{
    slice_t origin = cause->subscription ? slice.page->batch.envelope.destination : slice_of(cause->queue);
    slice_t bare = name_is_temporary(origin) ? slice_of("temporary") : name_bare(origin);
    char name[NAME_BUFFER_SIZE];
    snprintf(name, sizeof name, NAME_QUEUE NAME_DEAD_LETTERS "%.*s", SLICE_ARGS(bare));

    buffer_t added = {0};
    pack_text(&added, PREFIX "reason");
    pack_str(&added, cause->reason);
    pack_text(&added, PREFIX "origin");
    pack_str(&added, origin);
    if (cause->subscription) {
        pack_text(&added, PREFIX "subscription");
        pack_text(&added, cause->subscription);
        pack_text(&added, PREFIX "subscription_id");
        pack_text(&added, cause->queue);
    }
    page_t *page = repack(slice, buffer_slice(&added), cause->subscription ? 4 : 2);
    buffer_free(&added);
    page->batch.expires_ms = NEVER;

    queue_t *dead_letters;
    queue_route(engine, slice_of(name), true, &dead_letters);
    dead_letters->counters.enqueued += slice.count;
    /* Log only when the dead-letter queue was empty, so that many dead letters do not flood the log. */
    if (dead_letters->count == 0)
        engine_warn(engine, "a message of %.*s %s and is now in %s", SLICE_ARGS(origin), cause->event, name);
    /* Another host may have the original, and would deliver it again if a crash here lost its settlement. */
    backlog_append(dead_letters, page, true);
}

void dead_letter_send(queue_t *queue, page_slice_t slice)
{
    char reason[96];
    snprintf(reason, sizeof reason, "max_deliveries: delivered %u times and never acknowledged",
             page_slice_mark(slice));
    announcement_t facts = {0};
    if (queue->subscription)
        queue->engine->backlog->hooks->describe_subscription(queue, &facts);
    send_dead_letters(queue->engine, slice,
                      &(cause_t){queue->name, facts.subscription_name, slice_of(reason), "reached max_deliveries"});
    queue->counters.dead_lettered += slice.count;
}

void dead_letter_reject(engine_t *engine, const definition_t *source, page_t *page, slice_t reason)
{
    char text[sizeof "rejected: " + SETTLE_REASON_MOST];
    snprintf(text, sizeof text, "rejected%s%.*s", reason.size > 0 ? ": " : "", SLICE_ARGS(reason));
    const char *queue =
        source->key.name ? engine->backlog->hooks->subscription_queue_name(engine, &source->key) : source->destination;
    page->batch.due_ms = BATCH_AT_ONCE;
    send_dead_letters(engine, (page_slice_t){page, 0, page->batch.count},
                      &(cause_t){queue ? queue : "", source->key.name, slice_of(text), "was rejected"});
}

int64_t dead_letter_expiry(const page_t *page)
{
    const batch_t *batch = &page->batch;
    int64_t lifetime_ms;
    /*
     * Both headers come from one reading of the sender's clock, so their difference is right even if that clock is not.
     */
    if (batch->expires_ms != NEVER || batch->envelope.expiration_ms == 0 || batch->envelope.expiration_ms == NEVER ||
        __builtin_sub_overflow(batch->envelope.expiration_ms, batch->envelope.timestamp_ms, &lifetime_ms))
        return batch->expires_ms;
    return lifetime_ms > NEVER / 4 ? NEVER : batch->born_ms + MAX(lifetime_ms, 0);
}

page_t *dead_letter_revive(page_slice_t slice)
{
    return repack(slice, (slice_t){0}, 0);
}

slice_t dead_letter_subscription(page_slice_t slice)
{
    encoded_message_t encoded = page_encoded_message(slice.page, slice.index);
    scan_t value = scan_of(encoded_message_property(&encoded, slice_of(PREFIX "subscription_id")));
    return scan_str(&value);
}
