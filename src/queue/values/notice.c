#include "queue/values/notice.h"

#include "queue/core/write_batch.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"
#include "queue/values/last_values.h"
#include "queue/values/value.h"

enum { NOTICE_DELAY_MS = 5, RETRY_MS = 1000, SETTLING_MS = 10000, NOTICE_BYTES = 256 * 1024 };

/* Until they are sent, the packed notices follow this struct. */
typedef struct {
    notified_host_t *notified;
    uint64_t last;
    uint32_t count;
} notice_args_t;

static timer_fn send_to_all;

static notified_host_t *notified_host_of(values_state_t *all, host_t *host)
{
    LIST_EACH (notified_host_t, notified, &all->notified_hosts, link)
        if (notified->host == host)
            return notified;
    notified_host_t *notified = NEW(notified_host_t);
    *notified = (notified_host_t){.host = host, .last_sent = &all->values};
    list_append(&all->notified_hosts, &notified->link);
    return notified;
}

bool notices_are_needed(const engine_t *engine)
{
    LIST_EACH (const host_t, host, &engine->hosts->members, link)
        if (!host->is_retired)
            return true;
    return engine->hosts->join_state == JOIN_STATE_JOINING;
}

uint64_t notices_settled(engine_t *engine)
{
    values_state_t *all = engine->values;
    if (!notices_are_needed(engine))
        return UINT64_MAX;
    if (engine->now_ms < all->confirmed_ms + SETTLING_MS)
        return all->settled;
    all->settled = all->confirmed;
    all->confirmed_ms = engine->now_ms;
    all->confirmed = engine->hosts->join_state == JOIN_STATE_JOINING ? 0 : UINT64_MAX;
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        if (!host->is_retired)
            all->confirmed = MIN(all->confirmed, notified_host_of(all, host)->confirmed);
    return all->settled;
}

void notices_send_soon(engine_t *engine)
{
    if (!list_is_empty(&engine->hosts->members) && engine->values->table.count > 0)
        timer_set_by(&engine->timers, &engine->values->notice_timer, engine->now_ms + NOTICE_DELAY_MS, send_to_all);
}

static void on_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    (void)results;
    engine_t *engine = host->engine;
    notified_host_t *notified = ARGS_AS(notice_args_t, args).notified;
    notified->is_awaited = false;
    if (err == ZJMS_OK)
        notified->confirmed = ARGS_AS(notice_args_t, args).last;
    else
        notified->last_sent = &engine->values->values;
    /* A successor that is cut off or leaving itself goes last, so that the next one is tried. */
    if (err != ZJMS_OK && notified == engine->values->successor) {
        engine->values->successor = NULL;
        list_append(&engine->values->notified_hosts, &notified->link);
    }
    timer_set_by(&engine->timers, &engine->values->notice_timer, engine->now_ms + (err == ZJMS_OK ? 0 : RETRY_MS),
                 send_to_all);
}

static void send_synced(engine_t *engine, slice_t args)
{
    (void)engine;
    notice_args_t notices = ARGS_AS(notice_args_t, args);
    slice_t packed = ARGS_TAIL(notice_args_t, args), head = {args.data, sizeof notices};
    host_t *host = notices.notified->host;
    if (!host->client) {
        on_answer(host, head, ZJMS_EUNREACHABLE, NULL);
        return;
    }
    host_tell_clock(host);
    buffer_t *out = host_call(host, HOST_SUPERSEDE, 1, on_answer, head);
    pack_array(out, notices.count);
    buffer_append(out, packed.data, packed.size);
}

static void pack_notice(buffer_t *out, const kept_value_t *value, bool is_in_full)
{
    if (is_in_full) {
        last_value_t full = value_describe(value);
        last_value_pack(out, &full);
        return;
    }
    pack_array(out, 2);
    pack_bin(out, value->key.data, value->key.size);
    pack_int(out, value->stamp_ms);
}

/* They wait for a sync, so that no host drops its value for one that a crash then loses. */
static void send_to(values_state_t *all, notified_host_t *notified)
{
    notice_args_t notices = {.notified = notified};
    buffer_t packed = {0};
    while (notified->last_sent->next != &all->values && packed.size < NOTICE_BYTES) {
        notified->last_sent = notified->last_sent->next;
        const kept_value_t *value = CONTAINER_OF(notified->last_sent, kept_value_t, link);
        if (value->notice <= notified->confirmed)
            continue;
        pack_notice(&packed, value, notified == all->successor);
        notices.last = value->notice;
        notices.count++;
    }
    notified->is_awaited = notices.count > 0;
    if (notified->is_awaited)
        buffer_append(on_sync(all->engine, send_synced, (slice_t){(const char *)&notices, sizeof notices}),
                      must_have(packed.failed ? NULL : packed.data), packed.size);
    buffer_free(&packed);
}

static void send_to_all(engine_timer_t *timer)
{
    values_state_t *all = CONTAINER_OF(timer, values_state_t, notice_timer);
    LIST_EACH (host_t, host, &all->engine->hosts->members, link)
        if (host->client && !notified_host_of(all, host)->is_awaited)
            send_to(all, notified_host_of(all, host));
}

void engine_hand_over_values(engine_t *self)
{
    values_state_t *all = self->values;
    all->is_leaving = true;
    if (all->successor && !all->successor->host->client)
        all->successor = NULL;
    LIST_EACH (notified_host_t, notified, &all->notified_hosts, link) {
        if (all->successor || !notified->host->client || notified->is_awaited)
            continue;
        all->successor = notified;
        notified->confirmed = 0;
        notified->last_sent = &all->values;
    }
    notices_send_soon(self);
}

static zjms_err_t take_notice(host_t *sender, scan_t *notices)
{
    engine_t *engine = sender->engine;
    scan_t notice = scan_of(scan_skip(notices, 1)), head = notice;
    bool is_in_full = scan_fields(&head, 2) > 0;
    last_value_t theirs = {.key = scan_bin(&head)};
    theirs.stamp_ms = (int64_t)scan_uint_up_to(&head, INT64_MAX / 2);
    if (head.failed || (is_in_full && !last_value_scan(&notice, &theirs)))
        return error_malformed();
    if (is_in_full && engine->values->is_leaving)
        return error_set(ZJMS_EUNREACHABLE, "this host is being retired too");
    kept_value_t *ours = key_table_lookup(&engine->values->table, theirs.key);
    if (ours && !stamp_is_later(theirs.stamp_ms, sender->id, ours->stamp_ms, engine->config.host)) {
        value_renew_notice(engine, ours);
    } else if (is_in_full) {
        batch_shift_clock(&theirs.batch, sender->clock.offset_ms);
        theirs.stamp_ms++;
        last_value_adopt(engine, &theirs);
    } else if (ours) {
        value_delete(engine, ours);
    }
    return ZJMS_OK;
}

zjms_err_t handle_supersede(client_t *client, command_t *command)
{
    uint32_t count = scan_array(&command->fields);
    zjms_err_t err = command->fields.failed ? error_malformed() : ZJMS_OK;
    for (; count > 0 && err == ZJMS_OK; count--)
        err = take_notice(client->host, &command->fields);
    notices_send_soon(client->engine);
    return err != ZJMS_OK ? err : confirm_when_synced(client, command);
}
