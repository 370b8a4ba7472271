#include "client/group.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "registry/joined.h"

/* Longer than the dispatcher waits for a host, so that only a dispatcher that is stuck uses it up. */
enum { SHARE_TIMEOUT_MS = 4000 };
/* However short the timeout, hosts that are well have the time to store a subscription. */
enum { LEAST_WAIT_MS = 2000 };
enum { JOINING_CHECK_MS = 10 };

static void note_absentee(slice_t id_text, uid128_t host, share_t *share, late_hosts_t *late)
{
    uid128_t id = {0};
    share->took_part &= uid_parse(id_text, &id) && !uid_equals(id, host) && !uid_is_none(host);
    if (late)
        buffer_append(&late->ids, id.bytes, UID_SIZE);
}

static share_t read_absentees(scan_t rows, uid128_t host, late_hosts_t *late)
{
    share_t share = {.took_part = true};
    for (uint32_t row_count = scan_array(&rows); row_count > 0; row_count--) {
        for (uint32_t column_count = scan_map(&rows); column_count > 0; column_count--) {
            slice_t column = scan_str(&rows);
            if (slice_is(column, "host_id"))
                note_absentee(scan_str(&rows), host, &share, late);
            else if (slice_is(column, "reachable"))
                share.is_overdue |= scan_bool(&rows);
            else
                scan_skip(&rows, 1);
        }
    }
    if (late)
        late->is_all_others = rows.failed || late->ids.failed;
    return rows.failed ? (share_t){0} : share;
}

/* `late` may be NULL. It is left alone unless the dispatcher answers. */
static share_t share_once(zjms_connection_t *connection, const patience_t *patience, uid128_t host, late_hosts_t *late)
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
    if (is_answered && late)
        buffer_clear(&late->ids);
    share_t share = is_answered ? read_absentees(request.results, host, late)
                                : (share_t){.is_overdue = clock_boot_ms() >= bounded.deadline_ms};
    request_end(&request);
    error_restore(&last);
    return share;
}

share_t group_share(zjms_connection_t *connection, const patience_t *patience, uid128_t host)
{
    return share_once(connection, patience, host, NULL);
}

void group_share_with_slow_hosts(zjms_connection_t *connection, gate_t *gate, late_hosts_t *late)
{
    bool knows_members = !connection_has_peers(connection) || home_has_joined(connection->home);
    if (late)
        *late = (late_hosts_t){.is_all_others = connection_is_in_group(connection),
                               .subscribed = registry_generation(connection->home, REGISTRY_SUBSCRIBERS)};
    /* However short the timeout, the first exchange gets its full time. */
    patience_t patience = patience_for(gate, connection->settings->connect_timeout_ms);
    patience_t round = patience_at_least(patience, NEVER);
    while (share_once(connection, &round, (uid128_t){0}, late).is_overdue && !gate_is_closing(gate) &&
           clock_boot_ms() < patience.deadline_ms)
        round = patience;
    if (late && (late->is_all_others |= !knows_members))
        buffer_free(&late->ids);
}

zjms_err_t group_await_joining(zjms_connection_t *connection, const patience_t *patience)
{
    while (!home_has_joined(connection->home)) {
        int64_t now_ms = clock_boot_ms();
        if (patience_is_cancelled(patience))
            return error_closed_while_waiting();
        if (now_ms >= patience_deadline(patience))
            return error_set(ZJMS_EUNREACHABLE,
                             "this host has never reached its peers (%s%s), so their durable subscriptions would miss "
                             "a persistent publish; %s",
                             connection->settings->peers[0], connection->settings->peers[1] ? " and others" : "",
                             dispatcher_is_running(connection->home) ? "\"zjms-admin peer list\" says why"
                                                                     : "start zjms-dispatcher");
        patience_t pause = *patience;
        pause.deadline_ms = MIN(pause.deadline_ms, now_ms + JOINING_CHECK_MS);
        patience_wait(&pause, NULL);
    }
    return ZJMS_OK;
}

int64_t group_wait_ms(const zjms_connection_t *connection)
{
    int64_t timeout_ms = connection->settings->connect_timeout_ms;
    return timeout_ms == ZJMS_FOREVER ? timeout_ms : MAX(timeout_ms, LEAST_WAIT_MS);
}

patience_t group_extend_patience(const zjms_connection_t *connection, patience_t patience)
{
    int64_t deadline_ms = time_after(patience.started_ms + SHARE_TIMEOUT_MS, group_wait_ms(connection));
    return connection_is_in_group(connection) ? patience_at_least(patience, deadline_ms) : patience;
}
