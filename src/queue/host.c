#include "queue/host.h"

#include "queue/consumer.h"
#include "queue/debt.h"
#include "queue/forward.h"
#include "queue/inflow.h"
#include "queue/inheritance.h"
#include "queue/lend.h"
#include "queue/succession.h"

enum { CLOCK_INTERVAL_MS = 1000 };

typedef struct {
    uint64_t request;
    call_fn *done;
    buffer_t context;
} call_t;

host_t *host_open(engine_t *engine, uid128_t id)
{
    LIST_EACH (host_t, host, &engine->hosts, link)
        if (uid_equals(host->id, id))
            return host;
    host_t *self = NEW(host_t);
    self->engine = engine;
    self->id = id;
    self->label = text_copy(slice_of(uid_text(id).text));
    self->calls = map_by_number();
    self->inflows = map_by_number();
    self->borrowers = map_by_number();
    list_init(&self->loans);
    list_init(&self->debts);
    self->debts_by_number = map_by_number();
    list_append(&engine->hosts, &self->link);
    return self;
}

static void call_destroy(host_t *self, call_t *call)
{
    zhashx_delete(self->calls, &call->request);
    buffer_free(&call->context);
    free(call);
}

void hosts_destroy(engine_t *engine)
{
    LIST_EACH (host_t, self, &engine->hosts, link) {
        for (call_t *call; (call = zhashx_first(self->calls));)
            call_destroy(self, call);
        inflows_destroy(self, false);
        zhashx_destroy(&self->calls);
        zhashx_destroy(&self->inflows);
        zhashx_destroy(&self->borrowers);
        zhashx_destroy(&self->debts_by_number);
        free(self->label);
        free(self->acting_as);
        free(self);
    }
}

const char *host_label(const engine_t *engine, const host_t *self)
{
    return self ? self->label : engine->config.host_label;
}

zjms_err_t host_find_labelled(engine_t *engine, slice_t label, host_t **self_p)
{
    size_t count = slice_is(label, engine->config.host_label) || slice_is(label, uid_text(engine->config.host).text);
    *self_p = NULL;
    LIST_EACH (host_t, host, &engine->hosts, link) {
        if (!host->is_retired && (slice_is(label, host->label) || slice_is(label, uid_text(host->id).text))) {
            *self_p = host;
            count++;
        }
    }
    if (count == 1)
        return ZJMS_OK;
    return error_set(count == 0 ? ZJMS_ENOTFOUND : ZJMS_EINVAL,
                     "%s host of the group is called %.*s; \"zjms-admin peer list\" shows their labels and ids",
                     count == 0 ? "no" : "more than one", SLICE_ARGS(label));
}

/* The map of owners has a host, or the engine itself where it is the owner. */
host_t *host_owning(engine_t *engine, slice_t name)
{
    uid128_t id;
    uid128_t connection;
    host_t *owner = NULL;
    if (!name_parse_temporary(name, &id, &connection)) {
        void *named = map_find_text(engine->owners, name);
        owner = named == engine ? NULL : named;
    } else if (!queue_named(engine, name)) {
        LIST_EACH (host_t, host, &engine->hosts, link)
            if (uid_equals(host->id, id))
                owner = host;
    }
    return owner && !owner->is_retired ? owner : NULL;
}

void engine_set_member(engine_t *self, uid128_t host, const char *label)
{
    if (uid_equals(host, self->config.host))
        return;
    host_t *member = host_open(self, host);
    free(member->label);
    member->label = text_copy(slice_of(label));
}

void engine_set_owner(engine_t *self, const char *queue, uid128_t owner)
{
    bool is_ours = uid_equals(owner, self->config.host);
    void *named = is_ours ? (void *)self : uid_is_none(owner) ? NULL : host_open(self, owner);
    if (zhashx_lookup(self->owners, queue) == named)
        return;
    const host_t *former = host_owning(self, slice_of(queue));
    zhashx_delete(self->owners, queue);
    if (named)
        zhashx_insert(self->owners, queue, named);
    if (is_ours && name_is_queue(slice_of(queue)) && !queue_named(self, slice_of(queue)))
        succession_begin(queue_take_over(self, slice_of(queue)), former);
    for (queue_t *each = queue_newest(self, slice_of(queue)); each; each = each->older)
        forwarder_review(each);
    consumers_bind_soon(self);
}

void engine_retire_member(engine_t *self, uid128_t host)
{
    if (uid_equals(host, self->config.host))
        return;
    host_t *member = host_open(self, host);
    if (member->is_retired)
        return;
    if (member->client)
        host_disconnect(member);
    member->is_retired = true;
    loans_reclaim(member);
    inheritances_reclaim(member);
    debts_forget(member);
    inflows_destroy(member, true);
    forwarders_note_link(member);
    roll_calls_wake(self);
    consumers_bind_soon(self);
}

client_t *engine_connect_host(engine_t *self, void *peer, uid128_t host)
{
    client_t *client = engine_connect(self, peer, 0);
    host_t *member = host_open(self, host);
    if (member->client)
        host_disconnect(member);
    if (member->is_retired)
        return client;
    client->host = member;
    member->client = client;
    member->clock_told_ms = INT64_MIN;
    connection_attach(connection_open(self, engine_unique_id(self)), client);
    host_tell_clock(member);
    loans_note_link(member);
    debts_reconcile(member);
    inheritances_note_link(member);
    forwarders_note_link(member);
    roll_calls_wake(self);
    consumers_bind_soon(self);
    return client;
}

void host_disconnect(host_t *self)
{
    client_t *client = self->client;
    self->client = NULL;
    self->clock.is_set = false;
    free(self->acting_as);
    self->acting_as = NULL;
    connection_end(client->connection);
    client->host = NULL;
    for (consumer_t *borrower; (borrower = zhashx_first(self->borrowers));)
        consumer_rebind(borrower, self->engine->now_ms);
    for (call_t *call; (call = zhashx_first(self->calls));) {
        scan_t nothing = scan_of((slice_t){0});
        call->done(self, buffer_slice(&call->context),
                   error_set(ZJMS_EUNREACHABLE, "the link to host %s was cut", self->label), &nothing);
        call_destroy(self, call);
    }
    loans_note_link(self);
    forwarders_note_link(self);
}

buffer_t *host_send(host_t *self, unsigned verb, uint32_t field_count)
{
    buffer_t *out = client_outbox(self->client);
    command_pack(out, verb, 0, field_count);
    return out;
}

buffer_t *host_call(host_t *self, unsigned verb, uint32_t field_count, call_fn *done, buffer_t **context_p)
{
    call_t *call = NEW(call_t);
    call->request = engine_serial(self->engine);
    call->done = done;
    if (context_p)
        *context_p = &call->context;
    zhashx_insert(self->calls, &call->request, call);
    buffer_t *out = client_outbox(self->client);
    command_pack(out, verb, call->request, field_count);
    return out;
}

zjms_err_t handle_host_reply(client_t *client, command_t *command)
{
    host_t *self = client->host;
    call_t *call = map_find_number(self->calls, command->request);
    if (call) {
        zjms_err_t err = reply_scan(&command->fields);
        call->done(self, buffer_slice(&call->context), err, &command->fields);
        call_destroy(self, call);
    }
    return ZJMS_OK;
}

void host_act_as(host_t *self, const char *client_id)
{
    if (text_equals(self->acting_as, client_id))
        return;
    free(self->acting_as);
    self->acting_as = text_copy(slice_of(client_id));
    pack_text(host_send(self, HOST_ACTING_AS, 1), client_id);
}

zjms_err_t handle_acting_as(client_t *client, command_t *command)
{
    free(client->connection->client_id);
    client->connection->client_id = text_copy(scan_str_or_nil(&command->fields));
    return ZJMS_OK;
}

void host_tell_clock(host_t *self)
{
    int64_t now_ms = self->engine->now_ms;
    if (self->clock_told_ms > now_ms - CLOCK_INTERVAL_MS)
        return;
    self->clock_told_ms = now_ms;
    pack_int(host_send(self, HOST_CLOCK, 1), now_ms);
}

/* The quickest crossing gives the best offset, so time that a run spends in a stalled link counts against its life. */
zjms_err_t handle_host_clock(client_t *client, command_t *command)
{
    int64_t their_ms = (int64_t)scan_uint_up_to(&command->fields, INT64_MAX / 4);
    clock_offset_update(&client->host->clock, their_ms, client->engine->now_ms);
    return ZJMS_OK;
}
