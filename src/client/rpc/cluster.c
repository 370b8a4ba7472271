#include "client/rpc/cluster.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "registry/joined.h"
#include "registry/lock.h"

/* This is longer than the dispatcher waits for a host, so it runs out only when the dispatcher is stuck. */
enum { SYNC_TIMEOUT_MS = 4000 };
/* Healthy hosts get this long to store a subscription, however short connect_timeout is. */
enum { LEAST_WAIT_MS = 2000 };
enum { JOINING_CHECK_MS = 10 };

static void note_missing_host(slice_t id_text, uid128_t host, sync_result_t *sync, late_hosts_t *late)
{
    uid128_t id = {0};
    sync->took_part &= uid_parse(id_text, &id) && !uid_equals(id, host) && !uid_is_none(host);
    if (late)
        buffer_append(&late->ids, id.bytes, UID_SIZE);
}

static sync_result_t read_missing_hosts(scan_t rows, uid128_t host, late_hosts_t *late)
{
    sync_result_t sync = {.took_part = true};
    for (uint32_t row_count = scan_array(&rows); row_count > 0; row_count--) {
        for (uint32_t column_count = scan_map(&rows); column_count > 0; column_count--) {
            slice_t column = scan_str(&rows);
            if (slice_is(column, "host_id"))
                note_missing_host(scan_str(&rows), host, &sync, late);
            else if (slice_is(column, "reachable"))
                sync.is_overdue |= scan_bool(&rows);
            else
                scan_skip(&rows, 1);
        }
    }
    if (late)
        late->is_all_others = rows.failed || late->ids.failed;
    return rows.failed ? (sync_result_t){0} : sync;
}

/* `late` may be NULL. It changes only if the dispatcher replies. */
static sync_result_t sync_once(scope_t *scope, const deadline_t *deadline, uid128_t host, late_hosts_t *late)
{
    rpc_channel_t *rpc = &scope->rpc;
    if (!scope_is_in_cluster(scope) || (!rpc->is_ready && !scope_may_have_dispatcher(scope)))
        return (sync_result_t){0};
    failure_t last;
    error_save(&last, ZJMS_OK);
    deadline_t bounded = *deadline;
    int64_t latest_ms = clock_boot_ms() + SYNC_TIMEOUT_MS;
    bounded.at_ms = MIN(deadline->at_ms, latest_ms);
    request_t request;
    buffer_t *out = request_begin(&request, rpc, VERB_ADMIN, 2, ON_LOSS_FAIL);
    pack_text(out, "group.share");
    pack_map(out, 1);
    pack_text(out, "records");
    pack_text(out, "live");
    bool is_answered = rpc_await_optional(rpc, &bounded) == ZJMS_OK && request_send(&request) == ZJMS_OK &&
                       request_await(&request, &bounded) == ZJMS_OK;
    if (is_answered && late)
        buffer_clear(&late->ids);
    sync_result_t sync = is_answered ? read_missing_hosts(request.results, host, late)
                                     : (sync_result_t){.is_overdue = clock_boot_ms() >= bounded.at_ms};
    request_end(&request);
    error_restore(&last);
    return sync;
}

sync_result_t cluster_sync(scope_t *scope, const deadline_t *deadline, uid128_t host)
{
    return sync_once(scope, deadline, host, NULL);
}

void cluster_sync_with_slow_hosts(scope_t *scope, close_guard_t *guard, late_hosts_t *late)
{
    bool knows_members = !scope_has_peers(scope) || home_has_joined(scope->home);
    if (late)
        *late = (late_hosts_t){.is_all_others = scope_is_in_cluster(scope),
                               .subscribed = scope->home ? registry_generation(scope->home, REGISTRY_SUBSCRIBERS) : 0};
    /* The first sync gets its full time, however short connect_timeout is. */
    deadline_t deadline = deadline_after(guard, scope->settings->connect_timeout_ms);
    deadline_t round = deadline_at_least(deadline, NEVER);
    while (sync_once(scope, &round, (uid128_t){0}, late).is_overdue && !close_guard_is_closing(guard) &&
           clock_boot_ms() < deadline.at_ms)
        round = deadline;
    if (late && (late->is_all_others |= !knows_members))
        buffer_free(&late->ids);
}

static zjms_err_t explain_joining(const scope_t *scope)
{
    const char *advice =
        dispatcher_is_running(scope->home) ? "\"zjms-admin peer list\" says why" : "start zjms-dispatcher";
    if (home_knows_other_hosts(scope->home))
        return error_set(ZJMS_EUNREACHABLE,
                         "this host has reached only hosts that are new too, and takes no persistent publish until "
                         "each of them has reached all of its own peers; on each host, %s",
                         advice);
    return error_set(ZJMS_EUNREACHABLE,
                     "this host has never reached its peers (%s%s), so their durable subscriptions would miss a "
                     "persistent publish; %s",
                     scope->settings->peers[0], scope->settings->peers[1] ? " and others" : "", advice);
}

zjms_err_t cluster_await_joining(scope_t *scope, const deadline_t *deadline)
{
    while (!home_has_joined(scope->home)) {
        int64_t now_ms = clock_boot_ms();
        if (deadline_is_cancelled(deadline))
            return error_closed_while_waiting();
        if (now_ms >= deadline_effective_ms(deadline))
            return explain_joining(scope);
        deadline_t pause = *deadline;
        pause.at_ms = MIN(pause.at_ms, now_ms + JOINING_CHECK_MS);
        deadline_wait(&pause, NULL);
    }
    return ZJMS_OK;
}

int64_t cluster_wait_ms(const scope_t *scope)
{
    int64_t timeout_ms = scope->settings->connect_timeout_ms;
    return timeout_ms == ZJMS_FOREVER ? timeout_ms : MAX(timeout_ms, LEAST_WAIT_MS);
}

deadline_t cluster_extend_deadline(const scope_t *scope, deadline_t deadline)
{
    int64_t deadline_ms = time_after(deadline.started_ms + SYNC_TIMEOUT_MS, cluster_wait_ms(scope));
    return scope_is_in_cluster(scope) ? deadline_at_least(deadline, deadline_ms) : deadline;
}
