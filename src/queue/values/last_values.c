#include "queue/values/last_values.h"

#include "queue/values/notice.h"
#include "queue/values/value.h"

/* A large table misses the CPU's cache at each look-up, so this many are prefetched together. */
enum { RUN_LENGTH = 32, CACHE_LINE = 64, PREFETCHED_LINES = 5 };
enum { SWEEP_INTERVAL_MS = 1000 };

typedef struct {
    uint32_t index;
    slice_t message; /* This is empty if it removes its key. */
    size_t key_at;
    slice_t key;
    uint64_t hash;
} keyed_message_t;

/* Reads the messages of a batch that have a key, a run at a time. */
typedef struct {
    const batch_t *batch;
    slice_t property;
    scan_t messages;
    uint32_t index;
    uint32_t count;
    keyed_message_t run[RUN_LENGTH];
} reader_t;

value_policy_t last_values_policy(engine_t *engine, slice_t destination)
{
    value_policy_t keeping = {0};
    char name[NAME_BUFFER_SIZE];
    if (!name_is_topic(destination) || name_is_temporary(destination) || destination.size >= sizeof name)
        return keeping;
    memcpy(name, destination.data, destination.size);
    name[destination.size] = '\0';
    policy_t policy = engine->driver.policy(engine->driver.user, name);
    memcpy(keeping.property, policy.last_value_key, sizeof keeping.property);
    keeping.max_age_ms = policy.max_age_ms;
    return keeping;
}

static void reader_init(reader_t *self, const batch_t *batch, const value_policy_t *keeping)
{
    self->batch = batch;
    self->property = slice_of(keeping->property);
    self->messages = scan_of(batch->messages);
    self->index = 0;
}

static void prefetch(const key_table_t *table, const reader_t *reader)
{
    for (uint32_t i = 0; i < reader->count && table->slots; i++) {
        const char *item = key_table_first_slot(table, reader->run[i].hash)->item;
        for (size_t line = 0; item && line < PREFETCHED_LINES; line++)
            __builtin_prefetch(item + line * CACHE_LINE, 1);
    }
}

static bool read_run(values_state_t *all, reader_t *self)
{
    buffer_clear(&all->keys);
    encoded_message_t encoded;
    for (self->count = 0; self->count < RUN_LENGTH && self->index < self->batch->count &&
                          encoded_message_scan(&self->messages, &encoded);
         self->index++) {
        size_t at = all->keys.size;
        if (!message_key_append(&all->keys, self->batch->envelope.destination, &encoded, self->property))
            continue;
        self->run[self->count++] =
            (keyed_message_t){.index = self->index,
                              .message = message_removes_key(&encoded) ? (slice_t){0} : encoded.whole,
                              .key_at = at,
                              .key.size = all->keys.size - at};
    }
    if (all->keys.failed)
        abort();
    for (keyed_message_t *keyed = self->run; keyed < self->run + self->count; keyed++) {
        keyed->key.data = all->keys.data + keyed->key_at;
        keyed->hash = key_table_hash(&all->table, keyed->key);
        __builtin_prefetch(key_table_first_slot(&all->table, keyed->hash));
    }
    prefetch(&all->table, self);
    return self->count > 0;
}

uint64_t last_values_growth(engine_t *engine, const batch_t *batch, const value_policy_t *keeping)
{
    uint64_t growth = 0;
    reader_t reader;
    for (reader_init(&reader, batch, keeping); read_run(engine->values, &reader);)
        for (const keyed_message_t *keyed = reader.run; keyed < reader.run + reader.count; keyed++)
            if (keyed->message.size > 0)
                growth += value_growth(key_table_find(&engine->values->table, keyed->key, keyed->hash), keyed->key,
                                       keyed->message.size + batch->envelope.user.size);
    return growth;
}

static void sweep(engine_timer_t *timer);

static void sweep_by(engine_t *engine, int64_t at_ms)
{
    if (at_ms != NEVER)
        timer_set_by(&engine->timers, &engine->values->sweep_timer, MAX(at_ms, engine->now_ms + SWEEP_INTERVAL_MS),
                     sweep);
}

/* An expired value becomes a tombstone first, or an older value on another host would take its place. */
static void sweep(engine_timer_t *timer)
{
    values_state_t *all = CONTAINER_OF(timer, values_state_t, sweep_timer);
    engine_t *engine = all->engine;
    uint64_t settled = notices_settled(engine);
    int64_t next_ms = NEVER;
    LIST_EACH (kept_value_t, value, &all->values, link) {
        if (value->size > 0 && value->expires_ms <= engine->now_ms) {
            value->size = 0;
            value_renew_notice(engine, value);
        }
        if (value->size == 0 && value->notice <= settled)
            value_delete(engine, value);
        else
            next_ms = MIN(next_ms, value->size == 0 ? engine->now_ms : value->expires_ms);
    }
    sweep_by(engine, next_ms);
    notices_send_soon(engine);
}

static void remove_key(engine_t *engine, kept_value_t *old, const keyed_message_t *keyed, const batch_t *batch)
{
    if (!notices_are_needed(engine)) {
        if (old)
            value_delete(engine, old);
        return;
    }
    kept_value_t *tombstone = value_put(engine, old, keyed->key, keyed->hash, batch, keyed->index, (slice_t){0});
    tombstone->stamp_ms = MAX(tombstone->stamp_ms, engine->wall_ms);
    value_renew_notice(engine, tombstone);
    value_save(engine, tombstone);
    sweep_by(engine, engine->now_ms);
}

/* Returns false if it is refused. */
static bool keep(engine_t *engine, const keyed_message_t *keyed, const batch_t *batch, bool may_refuse)
{
    kept_value_t *old = key_table_find(&engine->values->table, keyed->key, keyed->hash);
    /* A transaction can commit after a later send of its connection. Subscribers rely on this rule too. */
    if (old && old->sequence > batch->envelope.sequence + keyed->index &&
        uid_equals(old->origin, batch->envelope.origin))
        return true;
    uint64_t growth = value_growth(old, keyed->key, keyed->message.size + batch->envelope.user.size);
    bool is_refused = may_refuse && growth > 0 && !engine_keys_fit(engine, growth);
    if (keyed->message.size == 0 || is_refused) {
        if (old || !is_refused)
            remove_key(engine, old, keyed, batch);
        return !is_refused || (keyed->message.size == 0 && !notices_are_needed(engine));
    }
    kept_value_t *value = value_put(engine, old, keyed->key, keyed->hash, batch, keyed->index, keyed->message);
    value->stamp_ms = MAX(value->stamp_ms, engine->wall_ms);
    if (value->persistent || value->is_stored)
        value_save(engine, value);
    return true;
}

bool last_values_keep(engine_t *engine, const batch_t *batch, const value_policy_t *keeping, uint32_t *refused_p)
{
    values_state_t *all = engine->values;
    uint64_t last_notice = all->last_notice;
    uint32_t refused = 0;
    batch_t aged = *batch;
    aged.expires_ms = MIN(batch->expires_ms, time_after(MAX(batch->born_ms, batch->due_ms), keeping->max_age_ms));
    reader_t reader;
    for (reader_init(&reader, batch, keeping); read_run(all, &reader);)
        for (uint32_t i = 0; i < reader.count; i++)
            refused += !keep(engine, &reader.run[i], &aged, refused_p != NULL);
    if (refused_p)
        *refused_p = refused;
    sweep_by(engine, aged.expires_ms);
    if (all->last_notice != last_notice)
        notices_send_soon(engine);
    return reader.index == batch->count && !scan_more(&reader.messages);
}

uint64_t last_values_clear(engine_t *engine, slice_t pattern, slice_t key)
{
    uint64_t count = 0;
    LIST_EACH (kept_value_t, value, &engine->values->values, link) {
        if (!value_matches(value, pattern, key))
            continue;
        count += value_is_present(engine, value);
        value_delete(engine, value);
    }
    return count;
}

void last_value_adopt(engine_t *engine, const last_value_t *value)
{
    const key_table_t *table = &engine->values->table;
    uint64_t hash = key_table_hash(table, value->key);
    kept_value_t *kept = value_put(engine, key_table_find(table, value->key, hash), value->key, hash, &value->batch, 0,
                                   value->batch.messages);
    kept->stamp_ms = value->stamp_ms;
    kept->persistent |= kept->size == 0;
    value_renew_notice(engine, kept);
    value_save(engine, kept);
    sweep_by(engine, kept->size == 0 ? engine->now_ms : kept->expires_ms);
}

zjms_err_t last_value_restore(engine_t *engine, slice_t record)
{
    scan_t scan = scan_of(record);
    scan_fields(&scan, 2);
    int64_t offset_ms = engine_scan_clocks(engine, &scan);
    last_value_t stored;
    const key_table_t *table = &engine->values->table;
    if (!last_value_scan(&scan, &stored) || key_table_lookup(table, stored.key))
        return error_set(ZJMS_ECORRUPT, "the record of a last value cannot be read");
    batch_shift_clock(&stored.batch, offset_ms);
    kept_value_t *value =
        value_put(engine, NULL, stored.key, key_table_hash(table, stored.key), &stored.batch, 0, stored.batch.messages);
    value->stamp_ms = stored.stamp_ms;
    value->persistent = value->is_stored = true;
    return ZJMS_OK;
}

static bool has_its_key(values_state_t *all, const kept_value_t *value, const value_policy_t *keeping)
{
    if (value->size == 0 || !keeping->property[0])
        return keeping->property[0];
    encoded_message_t encoded;
    scan_t scan = scan_of(value_describe(value).batch.messages);
    buffer_clear(&all->keys);
    return encoded_message_scan(&scan, &encoded) &&
           message_key_append(&all->keys, key_destination(value->key), &encoded, slice_of(keeping->property)) &&
           slice_equals(buffer_slice(&all->keys), value->key);
}

/* The expiry of a value with a time to live is not kept apart from its max_age, so it can only come sooner. */
static void apply_max_age(engine_t *engine, kept_value_t *value, const value_policy_t *keeping)
{
    int64_t expires_ms = time_after(MAX(value->born_ms, value->due_ms), keeping->max_age_ms);
    if (value->expiration_ms != 0)
        expires_ms = MIN(expires_ms, value->expires_ms);
    if (!value_is_present(engine, value) || expires_ms == value->expires_ms)
        return;
    value->expires_ms = expires_ms;
    value_save(engine, value);
}

void last_values_review(engine_t *engine)
{
    uint64_t dropped = 0;
    char example[NAME_BUFFER_SIZE] = "";
    LIST_EACH (kept_value_t, value, &engine->values->values, link) {
        value_policy_t keeping = last_values_policy(engine, key_destination(value->key));
        if (has_its_key(engine->values, value, &keeping)) {
            apply_max_age(engine, value, &keeping);
            continue;
        }
        if (dropped++ == 0)
            snprintf(example, sizeof example, "%.*s", SLICE_ARGS(key_destination(value->key)));
        value_delete(engine, value);
    }
    if (dropped > 0)
        engine_warn(engine,
                    "%" PRIu64 " last values were dropped, because last_value_key has changed for topics such as %s",
                    dropped, example);
    if (engine->values->table.count > 0)
        sweep_by(engine, engine->now_ms);
    notices_send_soon(engine);
}
