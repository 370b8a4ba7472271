/* Requests that a connection sends to its dispatcher outside any session. */
#include "client/api/admin.h"

#include "base/pack.h"
#include "client/api/connection.h"
#include "client/util/argument.h"

/* These actions take time in proportion to the queue's depth, so they have no timeout. */
static bool is_lengthy(const char *action)
{
    return strcmp(action, "queue.move") == 0 || strcmp(action, "queue.requeue") == 0 ||
           strcmp(action, "queue.purge") == 0 || strcmp(action, "subscription.purge") == 0;
}

static zjms_err_t administer(zjms_connection_t *self, const char *action, slice_t arguments, buffer_t *rows)
{
    rpc_channel_t *rpc = &self->scope.rpc;
    request_t request;
    buffer_t *out = request_begin(&request, rpc, VERB_ADMIN, 2, ON_LOSS_FAIL);
    pack_text(out, action);
    if (arguments.size > 0)
        buffer_append(out, arguments.data, arguments.size);
    else
        pack_map(out, 0);
    zjms_err_t err = request_call(&request, &self->scope.guard);
    if (request_is_pending(&request) && is_lengthy(action)) {
        deadline_t deadline = deadline_after(&self->scope.guard, ZJMS_FOREVER);
        err = request_await(&request, &deadline);
    }
    if (err == ZJMS_OK && rows) {
        slice_t packed = scan_skip(&request.results, 1);
        buffer_append(rows, packed.data, packed.size);
        err = rows->failed ? error_no_memory() : request_check_results(&request);
    }
    request_end(&request);
    return err;
}

zjms_err_t admin_request(zjms_connection_t *connection, const char *action, slice_t arguments, buffer_t *rows)
{
    zjms_err_t err = connection_enter(connection);
    return err != ZJMS_OK ? err : connection_leave(connection, administer(connection, action, arguments, rows));
}

zjms_err_t admin_check_dispatcher(zjms_connection_t *connection)
{
    zjms_err_t err = connection_enter(connection);
    if (err != ZJMS_OK)
        return err;
    scope_t *scope = &connection->scope;
    bool may_answer = scope->rpc.is_ready || scope_may_have_dispatcher(scope);
    return connection_leave(connection, may_answer ? ZJMS_OK : rpc_explain_outage(&scope->rpc));
}

static zjms_err_t fetch_records(zjms_connection_t *self, registry_kind_t kind, slice_t key, buffer_t *records)
{
    request_t request;
    buffer_t *out = request_begin(&request, &self->scope.rpc, VERB_RECORDS, 2, ON_LOSS_RESEND);
    pack_uint(out, kind);
    pack_str(out, key);
    zjms_err_t err = request_ask(&request, &self->scope.guard);
    if (err == ZJMS_OK) {
        slice_t packed = scan_skip(&request.results, 1);
        buffer_append(records, packed.data, packed.size);
        err = records->failed ? error_no_memory() : request_check_results(&request);
    }
    request_end(&request);
    return err;
}

zjms_err_t admin_each_record(zjms_connection_t *connection, registry_kind_t kind, slice_t key, record_visit_fn *visit,
                             void *user)
{
    buffer_t records = {0};
    zjms_err_t err = connection_enter(connection);
    if (err == ZJMS_OK)
        err = connection_leave(connection, fetch_records(connection, kind, key, &records));
    scan_t scan = scan_of(buffer_slice(&records));
    for (uint32_t count = scan_array(&scan); count > 0 && err == ZJMS_OK; count--) {
        uint32_t unknown_fields = scan_fields(&scan, 3);
        record_t record = {.key = scan_bin(&scan)};
        record.host = scan_uid(&scan);
        record.value = scan_skip(&scan, 1 + (uint64_t)unknown_fields);
        err = scan.failed ? error_set(ZJMS_EPROTOCOL, "the dispatcher's reply is malformed") : visit(user, &record);
    }
    buffer_free(&records);
    return err;
}

zjms_err_t zjms_connection_transaction_outcome(zjms_connection_t *self, const char *transaction_id,
                                               zjms_outcome_t *outcome_p)
{
    if (!transaction_id || !outcome_p)
        return argument_missing("the transaction id or the place for the result");
    *outcome_p = ZJMS_OUTCOME_UNKNOWN;
    zjms_err_t err = connection_enter(self);
    if (err != ZJMS_OK)
        return err;
    request_t request;
    pack_text(request_begin(&request, &self->scope.rpc, VERB_OUTCOME, 1, ON_LOSS_RESEND), transaction_id);
    err = request_ask(&request, &self->scope.guard);
    if (err == ZJMS_OK) {
        *outcome_p = (zjms_outcome_t)scan_uint_up_to(&request.results, ZJMS_OUTCOME_PENDING);
        err = request_check_results(&request);
    }
    request_end(&request);
    return connection_leave(self, err);
}
