/*
 * What a starting engine reads: each record of the store as its kind, key and value in MessagePack, and after a kind of
 * 0 the notes of a failure log.
 */
#include <stdlib.h>

#include "base/numbers.h"
#include "queue/engine.h"

static policy_t policy(void *user, const char *destination)
{
    (void)user;
    (void)destination;
    return POLICY_DEFAULTS;
}

static void warn(void *user, const char *sentence)
{
    (void)user;
    (void)sentence;
}

static void keep_delivery_log(void *user, const char *name, delivery_log_t *delivery_log)
{
    (void)user;
    (void)name;
    (void)delivery_log;
}

/* The store gives records in order of kind. A start ends at the first that cannot be read. */
static bool restore_records(engine_t *engine, scan_t *input)
{
    for (uint64_t last = 0, kind; (kind = scan_uint_up_to(input, RECORD_LAST_VALUE)) != 0; last = kind) {
        slice_t key = scan_bin(input), value = scan_bin(input);
        if (input->failed || kind < last || engine_restore_record(engine, (record_kind_t)kind, key, value) != ZJMS_OK)
            return false;
    }
    return !input->failed;
}

static void restore_failure_log(engine_t *engine, slice_t notes)
{
    static delivery_log_t file = {.magic = DELIVERY_LOG_MAGIC, .mode = DELIVERY_LOG_OF_FAILURES};
    if (notes.size == 0)
        return;
    file.end_entry = notes.size;
    memcpy(file.entries, notes.data, MIN(notes.size, sizeof file.entries));
    engine_restore_delivery_log(engine, "failures", &file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    engine_config_t config = {.host = {{1}}, .host_label = "a", .max_memory = MIB, .max_message_size = MIB};
    engine_driver_t driver = {.policy = policy, .warn = warn, .delivery_log_destroy = keep_delivery_log};
    engine_t *engine = engine_new(&config, &driver, 0);
    scan_t input = scan_of((slice_t){(const char *)data, size});
    if (restore_records(engine, &input))
        restore_failure_log(engine, scan_bin(&input));
    engine_destroy(&engine);
    return 0;
}
