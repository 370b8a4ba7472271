#include "queue/backlog/shared_body.h"

#include <endian.h>

#include "queue/core/write_batch.h"

/* A shared body has a row of its own, which costs about as much as copying LEAST_SAVING bytes into others. */
enum { ENVELOPE_SIZE = 64, LEAST_SAVING = 1024 };

bool shared_body_pays(uint64_t size, uint64_t copies)
{
    return copies > 1 && (copies - 1) * (size + ENVELOPE_SIZE) >= LEAST_SAVING;
}

uint64_t shared_body_disk_size(uint64_t size, uint64_t copies)
{
    if (size > INT64_MAX)
        return size;
    if (size < LEAST_SAVING && !shared_body_pays(size, copies))
        return size * copies;
    return size + (copies - 1) * MIN(size, REFERENCE_WEIGHT);
}

/* Each run counts from a random number, so no id comes twice even if the store has lost records. New ids are even. */
uint64_t shared_body_new_id(engine_t *engine)
{
    uint64_t *last = &engine->backlog->last_shared_id;
    if (*last == 0)
        *last = hash_bytes(uid_slice(&engine->config.incarnation)) >> 3 << 1;
    return *last += 2;
}

static bool can_extend(const engine_t *engine, const open_put_t *put, uint64_t id, const buffer_t *changes)
{
    return put->id == id && put->write_batch == write_batch_pending(engine) && put->end == changes->size;
}

/* The places are a bin with a 32-bit length, which grows as they are added. */
static void begin(engine_t *engine, open_put_t *put, const page_t *page)
{
    static const char empty_bin32[] = {(char)0xc6, 0, 0, 0, 0};
    buffer_t *out = write_batch_change(engine, CHANGE_PUT_SHARED, 4);
    pack_uint(out, page->shared_id);
    pack_uint(out, page->mean_size);
    batch_pack(out, &page->batch);
    buffer_append(out, empty_bin32, sizeof empty_bin32);
    *put = (open_put_t){.id = page->shared_id, .write_batch = write_batch_pending(engine), .places = out->size};
}

void shared_body_put(queue_t *queue, const page_t *page)
{
    engine_t *engine = queue->engine;
    open_put_t *put = &engine->backlog->open_put;
    buffer_t *out = write_batch_changes(engine);
    if (!can_extend(engine, put, page->shared_id, out))
        begin(engine, put, page);
    row_place_pack(out, (row_place_t){queue->number, page->position}, &put->last);
    if (out->failed)
        abort();
    put->end = out->size;
    uint32_t size = htobe32((uint32_t)(put->end - put->places));
    memcpy(out->data + put->places - sizeof size, &size, sizeof size);
    write_batch_add_weight(engine, REFERENCE_WEIGHT);
}
