#include "client/group.h"

#include "base/numbers.h"
#include "base/pack.h"

/* Longer than the dispatcher waits for a host, so that only a dispatcher that is stuck uses it up. */
enum { SHARE_TIMEOUT_MS = 4000 };

static share_t read_absentees(scan_t rows, uid128_t host)
{
    share_t share = {.took_part = true};
    for (uint32_t row_count = scan_array(&rows); row_count > 0; row_count--) {
        for (uint32_t column_count = scan_map(&rows); column_count > 0; column_count--) {
            slice_t column = scan_str(&rows);
            if (slice_is(column, "host_id"))
                share.took_part &= !slice_is(scan_str(&rows), uid_text(host).text) && !uid_is_none(host);
            else if (slice_is(column, "reachable"))
                share.is_overdue |= scan_bool(&rows);
            else
                scan_skip(&rows, 1);
        }
    }
    return rows.failed ? (share_t){0} : share;
}

share_t group_share(zjms_connection_t *connection, const patience_t *patience, uid128_t host)
{
    dialog_t *dialog = &connection->dialog;
    if (!connection_is_in_group(connection) || (!dialog->is_ready && !dispatcher_is_running(connection->home)))
        return (share_t){0};
    failure_t last;
    error_save(&last, ZJMS_OK);
    patience_t bounded = *patience;
    int64_t latest_ms = clock_boot_ms() + SHARE_TIMEOUT_MS;
    bounded.deadline_ms = MIN(patience->deadline_ms, latest_ms);
    request_t request;
    buffer_t *out = request_begin(&request, dialog, VERB_ADMIN, 2, ON_LOSS_FAIL);
    pack_text(out, "group.share");
    pack_map(out, 0);
    bool is_answered = dialog_borrow(dialog, &bounded) == ZJMS_OK && request_send(&request) == ZJMS_OK &&
                       request_await(&request, &bounded) == ZJMS_OK;
    share_t share = is_answered ? read_absentees(request.results, host)
                                : (share_t){.is_overdue = clock_boot_ms() >= bounded.deadline_ms};
    request_end(&request);
    error_restore(&last);
    return share;
}

void group_share_with_slow_hosts(zjms_connection_t *connection, gate_t *gate)
{
    /* However short the timeout, the first exchange gets its full time. */
    patience_t patience = patience_for(gate, connection->settings->connect_timeout_ms);
    patience_t round = patience_at_least(patience, NEVER);
    while (group_share(connection, &round, (uid128_t){0}).is_overdue && !gate_is_closing(gate) &&
           clock_boot_ms() < patience.deadline_ms)
        round = patience;
}
