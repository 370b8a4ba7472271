/*
 * Under on_slow = conflate, each message is an entry of its own in the inbox. A newer one for the same key takes its
 * place there. If it went to the back instead, a key that changes often would never reach the front.
 */
#include "link/sub/subscriber_state.h"

#include <stdlib.h>

typedef struct waiting_key {
    slice_t key;
    inbox_entry_t *entry;
    char bytes[];
} waiting_key_t;

static bool read_key(subscriber_t *self, const batch_t *batch, const encoded_message_t *encoded)
{
    buffer_clear(&self->conflation.key);
    return conflation_key_append(&self->conflation.key, batch, encoded,
                                 key_rules_find(&self->conflation.rules, batch->envelope.destination)) &&
           !self->conflation.key.failed;
}

/* Without memory, the entry is only never replaced. */
static void add_key(subscriber_t *self, inbox_entry_t *entry)
{
    slice_t key = buffer_slice(&self->conflation.key);
    waiting_key_t *waiting = malloc(sizeof *waiting + key.size);
    if (!waiting)
        return;
    waiting->key = (slice_t){memcpy(waiting->bytes, key.data, key.size), key.size};
    waiting->entry = entry;
    if (key_table_add(&self->conflation.keys, waiting, key_table_hash(&self->conflation.keys, key)))
        entry->key = waiting;
    else
        free(waiting);
}

void conflation_forget(subscriber_t *self, inbox_entry_t *entry)
{
    key_table_remove(&self->conflation.keys, entry->key);
    free(entry->key);
    entry->key = NULL;
}

static bool is_covered(subscriber_t *self, const inbox_entry_t *entry)
{
    encoded_message_t encoded;
    scan_t scan = entry->messages;
    return self->snapshot && encoded_message_scan(&scan, &encoded) &&
           snapshot_covers(self->snapshot, &entry->batch.envelope, 0, &encoded, entry->published_ms);
}

/* Publishers that left while the subscriber was stopped can be heard out of order. */
static bool is_newer(subscriber_t *self, const inbox_entry_t *entry, const inbox_entry_t *other)
{
    if (entry->charge == CHARGE_NONE)
        return is_covered(self, other);
    return entry->published_ms >= other->published_ms || other->charge == CHARGE_NONE ||
           uid_equals(entry->batch.envelope.origin, other->batch.envelope.origin);
}

void conflation_note_entry(subscriber_t *self, inbox_entry_t *entry)
{
    encoded_message_t encoded;
    scan_t scan = entry->messages;
    if (!encoded_message_scan(&scan, &encoded) || !read_key(self, &entry->batch, &encoded))
        return;
    waiting_key_t *waiting = key_table_lookup(&self->conflation.keys, buffer_slice(&self->conflation.key));
    if (!waiting) {
        add_key(self, entry);
        return;
    }
    inbox_entry_t *old = waiting->entry;
    if (!is_newer(self, entry, old)) {
        subscriber_drop_entry(self, entry, true);
        return;
    }
    old->key = NULL;
    entry->key = waiting;
    waiting->entry = entry;
    if (old->level == entry->level || old->level == INBOX_FIRST_LEVEL)
        inbox_move_behind(&self->inbox, entry, old);
    subscriber_drop_entry(self, old, entry->charge != CHARGE_NONE);
}

void conflation_free(subscriber_t *self)
{
    key_table_clear(&self->conflation.keys, free);
    key_rules_free(&self->conflation.rules);
    buffer_free(&self->conflation.key);
}
