#include "queue/dead_letter.h"

#include "queue/backlog.h"
#include "queue/subscription.h"

#define PREFIX "JMS_zjms_"

static page_t *repack(stretch_t stretch, slice_t added, uint32_t added_count)
{
    buffer_t items = {0};
    for (uint32_t i = 0; i < stretch.count; i++) {
        item_t item = page_item(stretch.page, stretch.index + i);
        item_repack(&item, PREFIX, added, added_count, &items);
    }
    run_t run = stretch_run(stretch);
    run.items = buffer_slice(&items);
    page_t *page = items.failed ? NULL : page_new(&run, 0);
    buffer_free(&items);
    /* If the added properties pass the limit, the message matters more than they do. */
    return page ? page : stretch_copy(stretch, 0);
}

void dead_letter_send(queue_t *queue, stretch_t stretch)
{
    slice_t origin = queue->subscription ? stretch.page->run.envelope.destination : slice_of(queue->name);
    slice_t bare = name_is_temporary(origin) ? slice_of("temporary") : name_bare(origin);
    char name[NAME_BUFFER_SIZE];
    char reason[96];
    snprintf(name, sizeof name, NAME_QUEUE NAME_DEAD_LETTERS "%.*s", SLICE_ARGS(bare));
    snprintf(reason, sizeof reason, "max_deliveries: delivered %u times and never acknowledged", stretch_mark(stretch));

    buffer_t added = {0};
    pack_text(&added, PREFIX "reason");
    pack_text(&added, reason);
    pack_text(&added, PREFIX "origin");
    pack_str(&added, origin);
    if (queue->subscription) {
        pack_text(&added, PREFIX "subscription");
        pack_text(&added, queue->subscription->definition.key.name);
        pack_text(&added, PREFIX "subscription_id");
        pack_text(&added, queue->name);
    }
    page_t *page = repack(stretch, buffer_slice(&added), queue->subscription ? 4 : 2);
    buffer_free(&added);
    page->run.expires_ms = NEVER;

    queue_t *dead_letters;
    queue_route(queue->engine, slice_of(name), true, &dead_letters);
    dead_letters->counters.enqueued += stretch.count;
    /* The first is worth a line in the log; a flood of them is not. */
    if (dead_letters->count == 0)
        engine_warn(queue->engine, "a message of %.*s ran out of deliveries and is now in %s", SLICE_ARGS(origin),
                    name);
    backlog_append(dead_letters, page, false);
    queue->counters.dead_lettered += stretch.count;
}

page_t *dead_letter_revive(stretch_t stretch)
{
    return repack(stretch, (slice_t){0}, 0);
}

slice_t dead_letter_subscription(stretch_t stretch)
{
    item_t item = page_item(stretch.page, stretch.index);
    scan_t value = scan_of(item_property(&item, slice_of(PREFIX "subscription_id")));
    return scan_str(&value);
}
