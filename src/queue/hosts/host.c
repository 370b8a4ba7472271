#include "queue/hosts/host.h"

#include "queue/backlog/queue.h"
#include "queue/delivery/connection.h"
#include "queue/hosts/state.h"

enum { CLOCK_INTERVAL_MS = 1000 };

typedef struct {
    uint64_t request;
    call_fn *done;
    buffer_t args;
} call_t;

typedef struct {
    host_t *host; /* This is NULL for this host. */
} ownership_t;

host_t *host_open(engine_t *engine, uid128_t id)
{
    LIST_EACH (host_t, host, &engine->hosts->members, link)
        if (uid_equals(host->id, id))
            return host;
    host_t *self = NEW(host_t);
    self->engine = engine;
    self->id = id;
    self->label = text_copy(slice_of(uid_text(id).text));
    self->calls = map_by_number();
    self->cluster.inbounds = map_by_number();
    self->cluster.proxies = map_by_number();
    list_init(&self->cluster.loans);
    list_init(&self->cluster.remote_acks);
    self->cluster.remote_acks_by_number = map_by_number();
    list_append(&engine->hosts->members, &self->link);
    return self;
}

static void call_destroy(host_t *self, call_t *call)
{
    zhashx_delete(self->calls, &call->request);
    buffer_free(&call->args);
    free(call);
}

void hosts_destroy(engine_t *engine)
{
    LIST_EACH (host_t, self, &engine->hosts->members, link) {
        for (call_t *call; (call = zhashx_first(self->calls));)
            call_destroy(self, call);
        zhashx_destroy(&self->calls);
        zhashx_destroy(&self->cluster.inbounds);
        zhashx_destroy(&self->cluster.proxies);
        zhashx_destroy(&self->cluster.remote_acks_by_number);
        free(self->label);
        free(self);
    }
}

const char *host_label(const engine_t *engine, const host_t *self)
{
    return self ? self->label : engine->config.host_label;
}

void host_describe(const host_t *self, buffer_t *out)
{
    bool is_ambiguous = text_equals(self->label, self->engine->config.host_label);
    LIST_EACH (host_t, other, &self->engine->hosts->members, link)
        is_ambiguous = is_ambiguous || (other != self && !other->is_retired && text_equals(other->label, self->label));
    buffer_printf(out, "host %s", self->label);
    if (is_ambiguous)
        buffer_printf(out, " (the one with id %s)", uid_text(self->id).text);
}

zjms_err_t host_find_labelled(engine_t *engine, slice_t label, host_t **self_p)
{
    size_t count = slice_is(label, engine->config.host_label) || slice_is(label, uid_text(engine->config.host).text);
    *self_p = NULL;
    LIST_EACH (host_t, host, &engine->hosts->members, link) {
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

host_t *host_owning(engine_t *engine, slice_t name)
{
    uid128_t id;
    uid128_t connection;
    host_t *owner = NULL;
    if (!name_parse_temporary(name, &id, &connection)) {
        const ownership_t *ownership = map_find_text(engine->hosts->owners, name);
        owner = ownership ? ownership->host : NULL;
    } else if (!queue_named(engine, name)) {
        LIST_EACH (host_t, host, &engine->hosts->members, link)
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

buffer_t *host_send(host_t *self, unsigned verb, uint32_t field_count)
{
    buffer_t *out = client_outbox(self->client);
    command_pack(out, verb, 0, field_count);
    return out;
}

buffer_t *host_call(host_t *self, unsigned verb, uint32_t field_count, call_fn *done, slice_t args)
{
    call_t *call = NEW(call_t);
    call->request = engine_serial(self->engine);
    call->done = done;
    args_copy(&call->args, args);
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
        call->done(self, buffer_slice(&call->args), err, &command->fields);
        call_destroy(self, call);
    }
    return ZJMS_OK;
}

void host_act_as(host_t *self, const char *client_id, const char *who)
{
    buffer_t *out = host_send(self, HOST_ACTING_AS, 2);
    pack_text(out, client_id);
    pack_text(out, who);
}

zjms_err_t handle_acting_as(client_t *client, command_t *command)
{
    connection_set_client_id(client->connection, scan_str_or_nil(&command->fields));
    free(client->who);
    client->who = scan_more(&command->fields) ? text_copy(scan_str_or_nil(&command->fields)) : NULL;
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

/*
 * The offset is estimated from the quickest clock message. So the time that a batch spends in a stalled link counts
 * against its time to live.
 */
zjms_err_t handle_host_clock(client_t *client, command_t *command)
{
    int64_t their_ms = (int64_t)scan_uint_up_to(&command->fields, INT64_MAX / 4);
    clock_offset_update(&client->host->clock, their_ms, client->engine->now_ms);
    return ZJMS_OK;
}

bool owner_set(engine_t *engine, const char *queue, uid128_t owner)
{
    const ownership_t *known = zhashx_lookup(engine->hosts->owners, queue);
    if (uid_is_none(owner)) {
        bool was_known = known != NULL;
        owner_forget(engine, queue);
        return was_known;
    }

    host_t *host = uid_equals(owner, engine->config.host) ? NULL : host_open(engine, owner);
    if (known && known->host == host)
        return false;
    ownership_t *ownership = NEW(ownership_t);
    ownership->host = host;
    owner_forget(engine, queue);
    zhashx_insert(engine->hosts->owners, queue, ownership);
    zhashx_freefn(engine->hosts->owners, queue, free);
    return true;
}

void owner_forget(engine_t *engine, const char *queue)
{
    zhashx_delete(engine->hosts->owners, queue);
}

void host_attach(host_t *self, client_t *client)
{
    client->host = self;
    self->client = client;
    self->clock_told_ms = INT64_MIN;
    connection_attach(connection_open(self->engine, engine_unique_id(self->engine)), client);
    host_tell_clock(self);
}

void host_detach(host_t *self)
{
    client_t *client = self->client;
    self->client = NULL;
    self->clock.is_set = false;
    connection_end(client->connection);
    client->host = NULL;
}

void host_fail_calls(host_t *self)
{
    for (call_t *call; (call = zhashx_first(self->calls));) {
        scan_t nothing = scan_of((slice_t){0});
        call->done(self, buffer_slice(&call->args),
                   error_set(ZJMS_EUNREACHABLE, "the link to host %s was cut", self->label), &nothing);
        call_destroy(self, call);
    }
}

void host_retire(host_t *self)
{
    self->is_retired = true;
}
