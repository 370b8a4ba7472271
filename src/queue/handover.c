#include "queue/handover.h"

#include "queue/forward.h"
#include "queue/gathering.h"

enum { PATIENCE_MS = 2000, RETRY_MS = 10 };

zjms_err_t handover_declare(engine_t *engine, asker_t asker, const char *name, const host_t *owner)
{
    if (!owner && !host_owning(engine, slice_of(name))) {
        queue_t *queue = queue_named(engine, slice_of(name));
        if (!queue && queue_check_room(engine) != ZJMS_OK)
            return ZJMS_ERESOURCE;
        queue = queue ? queue : queue_new(engine, slice_of(name), ROLE_HOLDER);
        queue->is_declared = true;
        queue_save(queue);
    }
    announcement_t claim = {
        .name = name, .exists = true, .declared = true, .owner = owner ? owner->id : engine->config.host};
    pack_array(reply_when_announced(engine, announce(engine, &claim), asker, 1), 0);
    return ZJMS_OK;
}

/* A host that is still handing over adds a row, which is its label. */
static void await_last_handover(alarm_t *alarm)
{
    gathering_t *gathering = CONTAINER_OF(alarm, gathering_t, alarm);
    engine_t *engine = gathering->engine;
    bool is_busy = forwarder_is_handing_over(queue_named(engine, slice_of(gathering->name))) ||
                   forwarder_is_handing_over(zhashx_lookup(engine->outboxes_by_name, gathering->name));
    if (is_busy && engine->now_ms < gathering->began_ms + PATIENCE_MS) {
        alarm_set(&engine->alarms, alarm, engine->now_ms + RETRY_MS, await_last_handover);
        return;
    }
    if (is_busy) {
        pack_text(&gathering->rows, host_label(engine, NULL));
        gathering->row_count++;
    }
    gathering_part_done(gathering);
}

static zjms_err_t check_and_declare(const gathering_t *gathering)
{
    scan_t rows = scan_of(buffer_slice(&gathering->rows));
    slice_t busy_host = scan_str(&rows);
    if (gathering->row_count > 0)
        return error_set(ZJMS_EBUSY,
                         "host %.*s is still passing on messages from the last time that %s moved; "
                         "\"zjms-admin why\" says what they wait for",
                         SLICE_ARGS(busy_host), gathering->name);
    /* It may be the former owner, with later messages than those that would come back to it. */
    if (gathering->host && !gathering->host->client)
        return error_set(ZJMS_EUNREACHABLE,
                         "host %s is cut off, so it cannot take a queue over; \"zjms-admin status\" says why",
                         gathering->host->label);
    return handover_declare(gathering->engine, gathering->asker, gathering->name, gathering->host);
}

static void finish(gathering_t *gathering)
{
    zjms_err_t err = check_and_declare(gathering);
    if (err != ZJMS_OK)
        reply_error(gathering->engine, gathering->asker, err);
}

void handover_ask(client_t *client, asker_t asker, slice_t fields, const char *name, host_t *owner)
{
    gathering_t *gathering = gathering_new(client, asker, fields, finish);
    gathering->name = text_copy(slice_of(name));
    gathering->host = owner;
    gathering->began_ms = client->engine->now_ms;
    await_last_handover(&gathering->alarm);
}
