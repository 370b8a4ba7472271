#include "queue/admin/topic_values.h"

#include "queue/admin/scatter_gather.h"
#include "queue/core/write_batch.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"
#include "queue/values/last_values.h"
#include "queue/values/value.h"

enum { VALUE_COLUMNS = 6 };

static zjms_err_t read_pattern(const admin_request_t *request, char pattern[NAME_BUFFER_SIZE])
{
    slice_t name = request_argument(request, "name");
    if (request_check_texts(request) != ZJMS_OK)
        return ZJMS_EINVAL;
    if (!name.data)
        return error_set(ZJMS_EINVAL, "the argument \"name\" is missing");
    if (name_is_queue(name))
        return error_set(ZJMS_EDESTINATION, "%.*s is a queue, whose messages can be browsed and purged",
                         SLICE_ARGS(name));
    buffer_t full = {0};
    buffer_printf(&full, "%s", name_is_topic(name) ? "" : NAME_TOPIC);
    buffer_append(&full, name.data, name.size);
    zjms_err_t err = name_check(buffer_slice(&full), true);
    snprintf(pattern, NAME_BUFFER_SIZE, "%.*s", SLICE_ARGS(buffer_slice(&full)));
    buffer_free(&full);
    return err;
}

static void pack_row(buffer_t *out, const engine_t *engine, const kept_value_t *value)
{
    pack_map(out, VALUE_COLUMNS);
    pack_text(out, "topic");
    pack_str(out, name_bare(key_destination(value->key)));
    pack_text(out, "key");
    pack_str(out, key_text(value->key));
    pack_uint_column(out, "bytes", value->size);
    pack_uint_column(out, "age_ms", (uint64_t)MAX(engine->now_ms - value->born_ms, 0));
    pack_text(out, "persistent");
    pack_bool(out, value->persistent);
    pack_text_column(out, "host", engine->config.host_label);
}

zjms_err_t topic_values_list(const admin_request_t *request)
{
    engine_t *engine = request->engine;
    char pattern[NAME_BUFFER_SIZE];
    zjms_err_t err = read_pattern(request, pattern);
    if (err != ZJMS_OK)
        return err;
    scatter_gather_t *gather =
        scatter_gather_new(request->client, request->reply_to, request->fields, scatter_gather_reply);
    slice_t key = request_argument(request, "key");
    LIST_EACH (const kept_value_t, value, &engine->values->values, link) {
        if (!value_is_present(engine, value) || !value_matches(value, slice_of(pattern), key))
            continue;
        pack_row(&gather->rows, engine, value);
        gather->row_count++;
    }
    scatter_gather_part_done(gather);
    return ZJMS_OK;
}

static void reply_with_total(scatter_gather_t *gather)
{
    uint64_t total = 0;
    for (scan_t rows = scan_of(buffer_slice(&gather->rows)); scan_more(&rows) && scan_map(&rows) == 1;) {
        scan_str(&rows);
        total += scan_uint(&rows);
    }
    buffer_t *out = reply_now(gather->engine, gather->reply_to, 1);
    pack_array(out, 1);
    pack_map(out, 1);
    pack_uint_column(out, "count", total);
}

static void finish_clearing(engine_t *engine, slice_t args)
{
    scatter_gather_t *gather = scatter_gather_find(engine, ARGS_AS(uint64_t, args));
    if (gather)
        scatter_gather_part_done(gather);
}

zjms_err_t topic_values_clear(const admin_request_t *request)
{
    engine_t *engine = request->engine;
    char pattern[NAME_BUFFER_SIZE];
    zjms_err_t err = read_pattern(request, pattern);
    if (err != ZJMS_OK)
        return err;
    LIST_EACH (const host_t, host, &engine->hosts->members, link)
        if (!request->client->host && !host->is_retired && !host->client)
            return error_set(ZJMS_EUNREACHABLE,
                             "host %s is cut off, so its values would come back; \"zjms-admin status\" says why",
                             host->label);
    scatter_gather_t *gather =
        scatter_gather_new(request->client, request->reply_to, request->fields, reply_with_total);
    uint64_t count = last_values_clear(engine, slice_of(pattern), request_argument(request, "key"));
    if (count > 0)
        engine_log(engine, false, "%" PRIu64 " last values of %s were cleared at the request of %s", count, pattern,
                   request->who);
    pack_map(&gather->rows, 1);
    pack_uint_column(&gather->rows, "count", count);
    gather->row_count++;
    on_sync(engine, finish_clearing, ARGS(uint64_t, gather->serial));
    return ZJMS_OK;
}
