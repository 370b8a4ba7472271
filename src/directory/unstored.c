#include "directory/unstored.h"

#include "directory/engine_update.h"
#include "registry/temporary.h"

static void restore_temporary(void *engine, slice_t name, bool is_network)
{
    engine_restore_temporary_queue(engine, name, is_network);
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
    temporaries_each(home, restore_temporary, engine);
    record_each(home, REGISTRY_SUBSCRIPTIONS, restore_subscription, engine);
}
