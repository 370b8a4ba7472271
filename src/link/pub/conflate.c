#include "link/pub/conflate.h"

#include <stdlib.h>

#include "base/containers/key_table.h"
#include "link/io/socket.h"
#include "wire/last_value.h"
#include "wire/topic.h"

typedef struct {
    slice_t key;
    size_t number; /* of the newest message with the key, counting through all the frames */
    char bytes[];
} newest_t;

typedef struct {
    const key_rules_t *rules;
    key_table_t newest;
    buffer_t is_stale; /* a byte for each message */
    buffer_t scratch;
} conflation_t;

static void note_key(conflation_t *self, size_t number)
{
    slice_t key = buffer_slice(&self->scratch);
    uint64_t hash = key_table_hash(&self->newest, key);
    newest_t *newest = key_table_find(&self->newest, key, hash);
    if (newest) {
        self->is_stale.data[newest->number] = true;
        newest->number = number;
        return;
    }
    newest = malloc(sizeof *newest + key.size);
    if (!newest)
        return;
    newest->key = (slice_t){memcpy(newest->bytes, key.data, key.size), key.size};
    newest->number = number;
    if (!key_table_add(&self->newest, newest, hash))
        free(newest);
}

static void note_keys(conflation_t *self, replay_frame_t *frame)
{
    size_t number = self->is_stale.size;
    if (!buffer_reserve(&self->is_stale, frame->count) || !self->is_stale.data)
        return;
    memset(self->is_stale.data + number, false, frame->count);
    self->is_stale.size += frame->count;
    scan_t batches = scan_of(frame_bytes(&frame->frame));
    topic_head_scan(&batches, &(topic_head_t){0});
    for (batch_t batch; scan_more(&batches) && batch_scan(&batches, &batch);) {
        slice_t property = key_rules_find(self->rules, batch.envelope.destination);
        encoded_message_t encoded;
        for (scan_t messages = scan_of(batch.messages);
             scan_more(&messages) && encoded_message_scan(&messages, &encoded); number++) {
            buffer_clear(&self->scratch);
            if (conflation_key_append(&self->scratch, &batch, &encoded, property) && !self->scratch.failed)
                note_key(self, number);
        }
    }
}

/* Without memory the run is lost, and counted as missed. */
static void add_run(conflation_t *self, replay_frame_t *before, const topic_head_t *head, const batch_t *run)
{
    buffer_clear(&self->scratch);
    topic_head_pack(&self->scratch, head);
    batch_pack(&self->scratch, run);
    zmq_msg_t frame;
    if (self->scratch.failed || zmq_msg_init_size(&frame, self->scratch.size) != 0)
        return;
    memcpy(zmq_msg_data(&frame), self->scratch.data, self->scratch.size);
    replay_keep(&before->link,
                (replay_frame_t){.position = head->position,
                                 .count = run->count,
                                 .sent_after = topic_cost(run->count, run->messages.size)},
                &frame);
    zmq_msg_close(&frame);
}

static void split(conflation_t *self, replay_frame_t *frame, const char *is_stale)
{
    scan_t batches = scan_of(frame_bytes(&frame->frame));
    topic_head_t head;
    topic_head_scan(&batches, &head);
    head.position = frame->position;
    for (batch_t batch; scan_more(&batches) && batch_scan(&batches, &batch);) {
        scan_t messages = scan_of(batch.messages);
        for (batch_t run = batch; batch.count > 0; batch.count -= run.count, is_stale += run.count) {
            const char *end = memchr(is_stale, !*is_stale, batch.count);
            run.count = end ? (uint32_t)(end - is_stale) : batch.count;
            run.messages = scan_skip(&messages, run.count);
            if (!*is_stale)
                add_run(self, frame, &head, &run);
            head.position += run.count;
            run.envelope.sequence += run.count;
        }
    }
}

void conflate_frames(list_t *frames, const key_rules_t *rules)
{
    conflation_t self = {.rules = rules};
    LIST_EACH (replay_frame_t, frame, frames, link)
        if (!self.is_stale.failed)
            note_keys(&self, frame);
    const char *is_stale = self.is_stale.failed ? NULL : self.is_stale.data;
    LIST_EACH (replay_frame_t, frame, frames, link) {
        if (!is_stale)
            break;
        uint64_t count = frame->count;
        if (memchr(is_stale, true, count)) {
            if (memchr(is_stale, false, count))
                split(&self, frame, is_stale);
            replay_frame_destroy(frame);
        }
        is_stale += count;
    }
    key_table_clear(&self.newest, free);
    buffer_free(&self.is_stale);
    buffer_free(&self.scratch);
}
