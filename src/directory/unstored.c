#include "directory/unstored.h"

#include "directory/engine_update.h"
#include "registry/record.h"

static zjms_err_t restore_temporary(void *engine, const record_t *record)
{
    engine_restore_temporary_queue(engine, record->key);
    return ZJMS_OK;
}

static zjms_err_t restore_subscription(void *engine, const record_t *record)
{
    entry_t entry = {.kind = ENTRY_SUBSCRIPTION, .key = record->key, .value = record->value};
    engine_pass_subscription(engine, &entry, engine_restore_subscription);
    return ZJMS_OK;
}

/* If a record cannot be read, its owner makes the queue or subscription again when it returns. */
void unstored_restore(const home_t *home, engine_t *engine)
{
    record_each(home, REGISTRY_TEMPORARIES, restore_temporary, engine);
    record_each(home, REGISTRY_SUBSCRIPTIONS, restore_subscription, engine);
}

/* A record that cannot be read may be there, so its queue stays. */
static bool is_deleted(const void *home, slice_t name)
{
    buffer_t storage = {0};
    record_t record;
    zjms_err_t err = record_get(home, REGISTRY_TEMPORARIES, name, &storage, &record);
    buffer_free(&storage);
    return err == ZJMS_ENOTFOUND;
}

void unstored_delete(const home_t *home, engine_t *engine)
{
    engine_review_temporary_queues(engine, is_deleted, home);
}
