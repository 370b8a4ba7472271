#include "client/receive/last_values.h"

#include "base/pack.h"
#include "registry/key_rules.h"

/* This is longer than another host waits for a stopped publisher. */
enum { OTHER_HOST_MS = 4000 };

typedef struct {
    scope_t *scope;
    close_guard_t *guard;
    slice_t topic;
    const char *selector;
    snapshot_t *snapshot;
    buffer_t cursor;  /* packed; empty once a host has no more */
    buffer_t members; /* ids laid end to end, starting with that of the connection's own dispatcher */
} fetch_t;

static zjms_err_t read_page(fetch_t *self, request_t *request)
{
    scan_t *results = &request->results;
    int64_t offset_ms = scan_int(results) + self->scope->rpc.clock.clock.offset_ms;
    buffer_clear(&self->cursor);
    if (!scan_nil(results)) {
        slice_t cursor = scan_skip(results, 1);
        buffer_append(&self->cursor, cursor.data, cursor.size);
    }
    if (!scan_bool(results))
        snapshot_set_incomplete(self->snapshot);
    bool wants_members = self->members.size == 0;
    uid128_t host = {0};
    for (uint32_t i = 0, count = scan_array(results); i < count; i++) {
        uid128_t member = scan_uid(results);
        host = i == 0 ? member : host;
        if (wants_members)
            buffer_append(&self->members, member.bytes, UID_SIZE);
    }
    slice_t values = scan_bin(results);
    if (self->cursor.failed || self->members.failed)
        return error_no_memory();
    zjms_err_t err = request_check_results(request);
    return err != ZJMS_OK ? err : snapshot_add(self->snapshot, host, offset_ms, values, request->frame);
}

static zjms_err_t ask_other_host(fetch_t *self, request_t *request)
{
    deadline_t deadline = deadline_after(self->guard, OTHER_HOST_MS);
    zjms_err_t err = request_send(request);
    return err != ZJMS_OK ? err : request_await(request, &deadline);
}

/* `host` is NULL for the connection's own dispatcher. */
static zjms_err_t fetch_from(fetch_t *self, const char *host)
{
    zjms_err_t err;
    buffer_clear(&self->cursor);
    pack_nil(&self->cursor);
    do {
        request_t request;
        buffer_t *out = request_begin(&request, &self->scope->rpc, VERB_LAST_VALUES, 4, ON_LOSS_RESEND);
        if (host)
            pack_bin(out, host, UID_SIZE);
        else
            pack_nil(out);
        pack_str(out, self->topic);
        pack_text(out, self->selector);
        buffer_append(out, self->cursor.data, self->cursor.size);
        err = host ? ask_other_host(self, &request) : request_ask(&request, self->guard);
        if (err == ZJMS_OK)
            err = read_page(self, &request);
        request_end(&request);
    } while (err == ZJMS_OK && self->cursor.size > 0 && !close_guard_is_closing(self->guard));
    return err;
}

static zjms_err_t fetch_all(fetch_t *self)
{
    zjms_err_t err = fetch_from(self, NULL);
    if (err == ZJMS_ENODISPATCHER)
        return error_set(err, "%.*s has last values, which the dispatcher keeps: %s", SLICE_ARGS(self->topic),
                         zjms_error_detail());
    for (size_t at = UID_SIZE; err == ZJMS_OK && at < self->members.size; at += UID_SIZE) {
        failure_t last;
        error_save(&last, ZJMS_OK);
        if (close_guard_is_closing(self->guard) || fetch_from(self, self->members.data + at) != ZJMS_OK)
            snapshot_set_incomplete(self->snapshot);
        error_restore(&last);
    }
    return err;
}

zjms_err_t last_values_fetch(scope_t *scope, close_guard_t *guard, slice_t topic, criteria_t criteria,
                             snapshot_t **snapshot_p)
{
    *snapshot_p = NULL;
    key_rules_t rules = {0};
    zjms_err_t err = key_rules_read(&rules, scope->home, scope->settings);
    /* Without the dispatcher's home, there is no telling which topics have keys. */
    bool may_have_keys = !scope->home || key_rules_overlap(&rules, topic);
    key_rules_free(&rules);
    if (err != ZJMS_OK || !may_have_keys)
        return err;
    fetch_t self = {.scope = scope, .guard = guard, .topic = topic, .selector = criteria.selector};
    err = snapshot_new(criteria.no_local ? scope->id : (uid128_t){0}, &self.snapshot);
    if (err == ZJMS_OK)
        err = fetch_all(&self);
    if (err != ZJMS_OK)
        snapshot_destroy(&self.snapshot);
    buffer_free(&self.cursor);
    buffer_free(&self.members);
    *snapshot_p = self.snapshot;
    return err;
}
