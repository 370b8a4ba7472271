#include "queue/cluster/consumer_probe.h"

#include "queue/binding/state.h"
#include "queue/delivery/group_affinity.h"
#include "queue/hosts/host.h"

typedef struct {
    uint64_t queue;
    consumer_id_t id;
    uint64_t question;
} probe_args_t;

static bool exists_here(engine_t *engine, uid128_t connection_id, uint64_t number)
{
    const connection_t *connection = zhashx_lookup(engine->delivery->connections, uid_text(connection_id).text);
    const consumer_t *consumer = connection ? consumer_find(connection, number) : NULL;
    return consumer &&
           (consumer_is_bound(consumer) || consumer->is_restored || list_is_linked(&consumer->binding->unbound_link));
}

zjms_err_t handle_exists(client_t *client, command_t *command)
{
    uid128_t connection = scan_uid(&command->fields);
    uint64_t number = scan_uint(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    pack_bool(reply_now(client->engine, reply_address_of(client, command), 1),
              exists_here(client->engine, connection, number));
    return ZJMS_OK;
}

zjms_err_t handle_identify(client_t *client, command_t *command)
{
    consumer_t *consumer = consumer_find(client->connection, scan_uint(&command->fields));
    consumer_id_t id = {.host = client->host->id, .connection = scan_uid(&command->fields)};
    id.number = scan_uint(&command->fields);
    if (command->fields.failed)
        return error_malformed();
    if (consumer && consumer->queue)
        consumer_identify(consumer, id);
    return ZJMS_OK;
}

static void got_answer(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    probe_args_t probe = ARGS_AS(probe_args_t, args);
    queue_t *queue = queue_find(host->engine, probe.queue);
    presence_t presence = PRESENCE_UNREACHABLE;
    if (err == ZJMS_OK)
        presence = scan_bool(results) ? PRESENCE_EXISTS : PRESENCE_GONE;
    if (queue)
        affinity_take_answer(queue, &probe.id, probe.question, presence);
}

presence_t consumer_probe(queue_t *queue, const consumer_id_t *id, uint64_t question)
{
    engine_t *engine = queue->engine;
    if (uid_equals(id->host, engine->config.host))
        return exists_here(engine, id->connection, id->number) ? PRESENCE_EXISTS : PRESENCE_GONE;
    host_t *host = host_open(engine, id->host);
    if (host->is_retired)
        return PRESENCE_GONE;
    if (!host->client)
        return PRESENCE_UNREACHABLE;

    buffer_t *out = host_call(host, HOST_EXISTS, 2, got_answer, ARGS(probe_args_t, queue->number, *id, question));
    pack_uid(out, id->connection);
    pack_uint(out, id->number);
    return PRESENCE_ASKED;
}
