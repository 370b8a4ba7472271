#include "queue/core/core.h"

#include "queue/core/write_batch.h"

/*
 * The position of a message that is never stored may still be remembered in another host's watermark, so it must not be
 * used again. Each start therefore skips this many positions, and the stored position base is raised whenever a
 * priority level gets half that far beyond it.
 */
#define COUNTER_STRIDE ((uint64_t)1 << 30)

zjms_err_t engine_check_count(const engine_t *self, uint64_t count, const char *what)
{
    if (count < engine_count_limit(self))
        return ZJMS_OK;
    return error_set(ZJMS_ERESOURCE,
                     "the dispatcher has as many %s as its max_memory allows; end some of them, or raise max_memory",
                     what);
}

uid128_t engine_unique_id(engine_t *self)
{
    uid128_t id = self->config.incarnation;
    uint64_t serial = engine_serial(self);
    for (size_t i = 0; i < sizeof serial; i++)
        id.bytes[UID_SIZE - 1 - i] ^= (uint8_t)(serial >> 8 * i);
    return id;
}

void engine_warn(engine_t *self, const char *format, ...)
{
    char sentence[ERROR_DETAIL_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    self->driver.warn(self->driver.user, sentence);
}

void engine_log(engine_t *self, bool is_warning, const char *format, ...)
{
    char sentence[4 * KIB];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    if (self->driver.log)
        self->driver.log(self->driver.user, is_warning, sentence);
}

/* record = [last number, position base, the fan-out that was begun, how many subscriptions have had it] */
static void write_record(engine_record_t *record)
{
    engine_t *self = CONTAINER_OF(record, engine_t, record);
    buffer_t value = {0};
    pack_array(&value, 4);
    pack_uint(&value, self->last_number);
    pack_uint(&value, self->position_base);
    pack_uint(&value, self->fanout_progress.begun);
    pack_uint(&value, self->fanout_progress.served);
    write_batch_set_record(self, RECORD_ENGINE, slice_of("engine"), &value, NEVER);
}

void engine_save(engine_t *self)
{
    write_batch_touch_record(self, &self->record, write_record);
}

zjms_err_t engine_restore_own_record(engine_t *self, slice_t value)
{
    scan_t scan = scan_of(value);
    scan_fields(&scan, 4);
    self->last_number = scan_uint(&scan);
    self->position_base = scan_uint_up_to(&scan, POSITION_COUNTER_MASK);
    self->fanout_progress.begun = scan_uint(&scan);
    self->fanout_progress.served = scan_uint(&scan);
    return scan.failed ? error_set(ZJMS_ECORRUPT, "the engine's record cannot be read") : ZJMS_OK;
}

void engine_raise_position_base(engine_t *self)
{
    self->position_base += COUNTER_STRIDE;
    engine_save(self);
}

void engine_note_position(engine_t *self, uint64_t position)
{
    uint64_t counter = position & POSITION_COUNTER_MASK;
    if (counter < self->position_base + COUNTER_STRIDE / 2)
        return;
    self->position_base = counter;
    engine_save(self);
}

uint64_t engine_number(engine_t *self)
{
    engine_save(self);
    return ++self->last_number;
}

/* clocks = [wall clock, boot clock, offset of the store's clock] */
void engine_pack_clocks(const engine_t *self, buffer_t *out)
{
    pack_array(out, 3);
    pack_int(out, self->wall_ms);
    pack_int(out, self->now_ms);
    pack_int(out, self->config.store_clock_offset_ms);
}

/* A record of store format 1 has no offset, so the wall clock gives the time since. That is never taken as negative. */
int64_t engine_scan_clocks(const engine_t *self, scan_t *scan)
{
    uint32_t more_fields = scan_fields(scan, 2);
    int64_t wall_ms = scan_int(scan);
    int64_t boot_ms = scan_int(scan);
    if (more_fields == 0)
        return self->now_ms - boot_ms - MAX(self->wall_ms - wall_ms, 0);
    int64_t offset_ms = scan_int(scan);
    scan_skip(scan, more_fields - 1);
    return offset_ms - self->config.store_clock_offset_ms;
}

record_key_t record_key(const char *format, ...)
{
    record_key_t key;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(key.text, sizeof key.text, format, arguments);
    va_end(arguments);
    return key;
}

void engine_note_number(engine_t *self, uint64_t number)
{
    self->last_number = MAX(self->last_number, number);
}

void engine_note_fanout_step(engine_t *self, uint64_t number)
{
    self->fanout_progress.served = self->fanout_progress.begun == number ? self->fanout_progress.served + 1 : 1;
    self->fanout_progress.begun = number;
    engine_save(self);
}
