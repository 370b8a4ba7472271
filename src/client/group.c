#include "client/group.h"

#include "base/numbers.h"
#include "base/pack.h"

/* Longer than the dispatcher waits for a host, so that only a dispatcher that is stuck uses it up. */
enum { SHARE_TIMEOUT_MS = 4000 };

static bool is_listed(scan_t rows, uid128_t host)
{
    for (uint32_t row_count = scan_array(&rows); row_count > 0; row_count--) {
        for (uint32_t column_count = scan_map(&rows); column_count > 0; column_count--) {
            if (!slice_is(scan_str(&rows), "host_id"))
                scan_skip(&rows, 1);
            else if (slice_is(scan_str(&rows), uid_text(host).text) || uid_is_none(host))
                return true;
        }
    }
    return rows.failed;
}

bool group_share(zjms_connection_t *connection, const patience_t *patience, uid128_t host)
{
    dialog_t *dialog = &connection->dialog;
    if (!connection_is_in_group(connection) || (!dialog->is_ready && !dispatcher_is_running(connection->home)))
        return false;
    failure_t last;
    error_save(&last, ZJMS_OK);
    patience_t bounded = *patience;
    int64_t latest_ms = clock_boot_ms() + SHARE_TIMEOUT_MS;
    bounded.deadline_ms = MIN(patience->deadline_ms, latest_ms);
    request_t request;
    buffer_t *out = request_begin(&request, dialog, VERB_ADMIN, 2, ON_LOSS_FAIL);
    pack_text(out, "group.share");
    pack_map(out, 0);
    bool took_part = dialog_borrow(dialog, &bounded) == ZJMS_OK && request_send(&request) == ZJMS_OK &&
                     request_await(&request, &bounded) == ZJMS_OK && !is_listed(request.results, host);
    request_end(&request);
    error_restore(&last);
    return took_part;
}
