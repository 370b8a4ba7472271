#include "queue/values/snapshot.h"

#include "queue/backlog/backlog.h"
#include "queue/delivery/connection.h"
#include "queue/delivery/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"
#include "queue/values/last_values.h"
#include "queue/values/notice.h"
#include "queue/values/value.h"

/* A page ends at this size, or when this much work has been done, so that other clients are served in between. */
enum { PAGE_BYTES = 1 << 20, PAGE_STEPS = 4 * 1000 * 1000, STEPS_PER_VALUE = 100 };
enum { REQUEST_FIELDS = 4, REPLY_RESULTS = 5 };

typedef struct {
    engine_t *engine;
    slice_t pattern;
    selector_t *selector;
    bool has_rivals; /* Another host may have an older value, which even one that is left out must hide. */
    slice_t last_topic;
    uint64_t steps;
    buffer_t packed;
} page_writer_t;

zjms_err_t snapshot_request_scan(const engine_t *engine, slice_t fields, snapshot_request_t *request)
{
    scan_t scan = scan_of(fields);
    *request = (snapshot_request_t){.is_first = true};
    if (!scan_nil(&scan))
        request->host = scan_uid(&scan);
    request->pattern = scan_str(&scan);
    request->selector = scan_str_or_nil(&scan);
    if (!scan_nil(&scan)) {
        scan_fields(&scan, 2);
        request->is_first = !uid_equals(scan_uid(&scan), engine->config.incarnation);
        request->cursor = request->is_first ? 0 : scan_uint(&scan);
    }
    if (scan.failed)
        return error_malformed();
    if (!name_is_topic(request->pattern))
        return error_set(ZJMS_EDESTINATION, "only a topic has last values to read");
    return name_check(request->pattern, true);
}

static bool is_selected(const batch_t *batch, const selector_t *selector, uint64_t *steps_p)
{
    if (!selector)
        return true;
    encoded_message_t encoded;
    scan_t scan = scan_of(batch->messages);
    uint64_t steps = 0;
    bool matches = encoded_message_scan(&scan, &encoded) &&
                   selector_matches_counting(selector, &(selector_input_t){&batch->envelope, 0, &encoded, 1}, &steps);
    *steps_p += steps;
    return matches;
}

static void pack_value(page_writer_t *self, last_value_t value)
{
    value_policy_t keeping;
    if (!slice_equals(self->last_topic, value.batch.envelope.destination)) {
        self->last_topic = value.batch.envelope.destination;
        keeping = last_values_policy(self->engine, self->last_topic);
        value.property = slice_of(keeping.property);
    }
    last_value_pack(&self->packed, &value);
}

static bool add_to_page(void *writer, void *item)
{
    page_writer_t *self = writer;
    const kept_value_t *kept = item;
    self->steps += STEPS_PER_VALUE;
    if (name_matches(self->pattern, key_destination(kept->key))) {
        last_value_t value = value_describe(kept);
        value.batch.count =
            value_is_present(self->engine, kept) && is_selected(&value.batch, self->selector, &self->steps);
        if (value.batch.count > 0 || self->has_rivals)
            pack_value(self, value);
    }
    return self->packed.size < PAGE_BYTES && self->steps < PAGE_STEPS;
}

static void pack_members(buffer_t *out, const engine_t *engine)
{
    uint32_t count = 0;
    LIST_EACH (const host_t, host, &engine->hosts->members, link)
        count += !host->is_retired;
    pack_array(out, 1 + count);
    pack_uid(out, engine->config.host);
    LIST_EACH (const host_t, host, &engine->hosts->members, link)
        if (!host->is_retired)
            pack_uid(out, host->id);
}

void snapshot_reply(engine_t *engine, reply_address_t reply_to, const snapshot_request_t *request, bool is_complete)
{
    page_writer_t writer = {.engine = engine, .pattern = request->pattern, .has_rivals = notices_are_needed(engine)};
    zjms_err_t err = selector_compile(request->selector, &writer.selector);
    if (err != ZJMS_OK) {
        reply_error(engine, reply_to, err);
        return;
    }
    uint64_t cursor = request->cursor;
    bool has_more = key_table_walk(&engine->values->table, &cursor, add_to_page, &writer);
    if (writer.packed.failed)
        abort();
    /* A value from a commit that is not synced yet could still be rolled back. */
    buffer_t *out = reply_after(engine, engine->values->write_batch, reply_to, REPLY_RESULTS);
    pack_int(out, 0);
    if (has_more) {
        pack_array(out, 2);
        pack_uid(out, engine->config.incarnation);
        pack_uint(out, cursor);
    } else {
        pack_nil(out);
    }
    pack_bool(out, is_complete && engine->hosts->join_state != JOIN_STATE_JOINING);
    pack_members(out, engine);
    pack_bin(out, writer.packed.data, writer.packed.size);
    buffer_free(&writer.packed);
    selector_destroy(&writer.selector);
}

static void pass_back(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    reply_address_t reply_to = ARGS_AS(reply_address_t, args);
    scan_int(results);
    slice_t rest = scan_skip(results, REPLY_RESULTS - 1);
    if (err != ZJMS_OK || results->failed) {
        reply_error(host->engine, reply_to, err != ZJMS_OK ? err : error_malformed());
        return;
    }
    buffer_t *out = reply_now(host->engine, reply_to, REPLY_RESULTS);
    pack_int(out, host->clock.offset_ms);
    buffer_append(out, rest.data, rest.size);
}

zjms_err_t snapshot_relay(engine_t *engine, reply_address_t reply_to, uid128_t host, slice_t fields)
{
    scan_t scan = scan_of(fields);
    fields = scan_skip(&scan, REQUEST_FIELDS);
    LIST_EACH (host_t, member, &engine->hosts->members, link) {
        if (!uid_equals(member->id, host) || !member->client)
            continue;
        buffer_append(host_call(member, VERB_LAST_VALUES, REQUEST_FIELDS, pass_back,
                                (slice_t){(const char *)&reply_to, sizeof reply_to}),
                      fields.data, fields.size);
        return ZJMS_OK;
    }
    return error_set(ZJMS_EUNREACHABLE, "that host is cut off, so its last values cannot be read");
}

static int compare_sent(const void *a, const void *b)
{
    last_value_t first = value_describe(*(const kept_value_t *const *)a);
    last_value_t second = value_describe(*(const kept_value_t *const *)b);
    return batch_compare_sent(&first.batch, &second.batch);
}

/* A value does not have its sender's client id, so only those of a connection that is still open are recognised. */
static bool is_own_value(const subscription_t *subscription, const kept_value_t *value)
{
    if (!subscription->definition.no_local)
        return false;
    const connection_t *sender =
        zhashx_lookup(subscription->engine->delivery->connections, uid_text(value->origin).text);
    return sender && text_equals(subscription->definition.key.client_id, sender->client_id);
}

void snapshot_seed(subscription_t *subscription)
{
    engine_t *engine = subscription->engine;
    if (engine->values->table.count == 0)
        return;
    const kept_value_t **wanted = (const kept_value_t **)must_have(calloc(engine->values->table.count, sizeof(void *)));
    size_t count = 0;
    uint64_t steps = 0;
    LIST_EACH (const kept_value_t, kept, &engine->values->values, link) {
        last_value_t value = value_describe(kept);
        if (value_is_present(engine, kept) &&
            name_matches(slice_of(subscription->definition.destination), value.batch.envelope.destination) &&
            !is_own_value(subscription, kept) && is_selected(&value.batch, subscription->selector, &steps))
            wanted[count++] = kept;
    }
    qsort((void *)wanted, count, sizeof(void *), compare_sent);
    queue_t *queue = count > 0 ? subscription_route(subscription) : NULL;
    for (size_t i = 0; queue && i < count; i++) {
        last_value_t value = value_describe(wanted[i]);
        page_t *page = page_new(&value.batch, 0);
        queue->counters.enqueued += page != NULL;
        if (page)
            backlog_append(queue, page,
                           subscription->definition.key.is_durable ||
                               !engine_is_synced(engine, engine->values->write_batch));
    }
    free((void *)wanted);
}
