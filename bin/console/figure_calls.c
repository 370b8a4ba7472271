/* The calls that report figures. All but the metrics answer from the account's latest sample. */
#include "console/call.h"

#include <unistd.h>

#include "admin/metrics.h"
#include "base/clock.h"
#include "console/listing.h"

enum { HTTP_SERVICE_UNAVAILABLE = 503, SLOWEST_ANSWER_MS = 30 * 1000 };

static const char *const TABLE_NAMES[TABLE_COUNT] = {"queues", "subscriptions", "topics"};

static zjms_err_t find_table(const char *name, table_t *table)
{
    for (*table = 0; *table < TABLE_COUNT; ++*table)
        if (strcmp(name, TABLE_NAMES[*table]) == 0)
            return ZJMS_OK;
    return error_set(ZJMS_ENOTFOUND, "the API has no such path");
}

zjms_err_t get_overview(call_t *call)
{
    sample_t *sample = account_sample(call->account);
    json_t *overview =
        json_pack("{ss? sI sI si}", "user", call->account->user, "interval_ms", (json_int_t)call->account->interval_ms,
                  "age_ms", (json_int_t)(clock_boot_ms() - sample->snapshot.taken_ms), "console_pid", getpid());
    json_object_update(overview, sample->overview);
    sample_release(&sample);
    return call_reply(call, ZJMS_OK, overview);
}

zjms_err_t get_table(call_t *call)
{
    table_t table;
    zjms_err_t err = find_table(call->tail, &table);
    if (err != ZJMS_OK)
        return err;
    sample_t *sample = account_sample(call->account);
    const json_t *rows = table_rows(&sample->snapshot, table);
    json_t *page = NULL;
    err = rows ? listing_page(rows, call->arguments, &page) : error_restore(&sample->snapshot.absence);
    sample_release(&sample);
    return call_reply(call, err, page);
}

/* A user gets the series only of the rows that the dispatcher showed to that user. */
zjms_err_t get_history(call_t *call)
{
    const char *name = call_argument(call, "of");
    table_t first = TABLE_QUEUES;
    zjms_err_t err = name && find_table(name, &first) != ZJMS_OK
                         ? error_set(ZJMS_EINVAL, "of is queues, subscriptions or topics")
                         : ZJMS_OK;
    bool is_total = !name && !call->account->user;
    json_t *rows[TABLE_COUNT] = {0};
    sample_t *sample = account_sample(call->account);
    for (table_t table = first; err == ZJMS_OK && !is_total && table <= (name ? first : TABLE_SUBSCRIPTIONS); table++)
        err = listing_select(table_rows(&sample->snapshot, table), call->arguments, &rows[table]);
    const char *span = call_argument(call, "span");
    json_t *result = NULL;
    if (err == ZJMS_OK)
        err = history_read(call->console->history, is_total ? NULL : rows, span ? span : "5m", &result);
    for (table_t table = 0; table < TABLE_COUNT; table++)
        json_decref(rows[table]);
    sample_release(&sample);
    return call_reply(call, err, result);
}

/* It needs no login, so it gives no names or paths. */
zjms_err_t get_health(call_t *call)
{
    sample_t *sample = account_sample(call->console->own);
    const char *fault = NULL;
    if (sample->snapshot.absence.code != ZJMS_OK)
        fault = sample->snapshot.status ? "the dispatcher is a standby" : "the dispatcher is away";
    else if (clock_boot_ms() - sample->snapshot.taken_ms > 2 * call->console->own->interval_ms + SLOWEST_ANSWER_MS)
        fault = "the dispatcher does not answer";
    else if (*row_text(json_array_get(sample->snapshot.status, 0), "store_problem"))
        fault = "the store refuses sends";
    sample_release(&sample);
    call->status = fault ? HTTP_SERVICE_UNAVAILABLE : 0;
    call->content_type = "text/plain; charset=utf-8";
    buffer_printf(&call->reply, "%s\n", fault ? fault : "ok");
    return ZJMS_OK;
}

zjms_err_t get_metrics(call_t *call)
{
    const char *scope = call_argument(call, "scope");
    admin_t admin = call->account->admin;
    admin.whole_group = scope && strcmp(scope, "group") == 0;
    if (scope && !admin.whole_group && strcmp(scope, "host") != 0)
        return error_set(ZJMS_EINVAL, "scope is host or group");
    call->content_type = "text/plain; version=0.0.4; charset=utf-8";
    return metrics_write(&admin, &call->reply);
}
