#include "queue/hosts/relay.h"

#include "queue/core/write_batch.h"
#include "queue/delivery/connection.h"

/* Until the command is sent, the packed client id, who the client is, and the command fields follow this struct. */
typedef struct {
    host_t *owner;
    reply_address_t reply_to;
    unsigned verb;
} relay_args_t;

static uint32_t count_values(slice_t packed)
{
    uint32_t count = 0;
    for (scan_t scan = scan_of(packed); scan_more(&scan); count++)
        scan_skip(&scan, 1);
    return count;
}

/* Convert the times in browsed batches to this host's clock. */
static void reply_browsed(host_t *owner, reply_address_t reply_to, scan_t *results)
{
    buffer_t batches = {0};
    slice_t cursor = scan_skip(results, 1);
    uint32_t count = scan_array(results);
    for (uint32_t i = 0; i < count; i++) {
        batch_t batch;
        uint32_t unknown_fields = scan_fields(results, 2);
        pack_array(&batches, 2);
        pack_uint(&batches, scan_uint(results));
        batch_scan(results, &batch);
        batch_shift_clock(&batch, owner->clock.offset_ms);
        batch_pack(&batches, &batch);
        scan_skip(results, unknown_fields);
    }
    if (results->failed) {
        reply_error(owner->engine, reply_to, error_malformed());
    } else {
        buffer_t *out = reply_now(owner->engine, reply_to, 2);
        buffer_append(out, cursor.data, cursor.size);
        pack_array(out, count);
        buffer_append(out, batches.data, batches.size);
    }
    buffer_free(&batches);
}

static void pass_back(host_t *owner, slice_t args, zjms_err_t err, scan_t *results)
{
    reply_address_t reply_to = ARGS_AS(relay_args_t, args).reply_to;
    slice_t values = scan_rest(results);
    if (err != ZJMS_OK)
        reply_error(owner->engine, reply_to, err);
    else if (ARGS_AS(relay_args_t, args).verb == VERB_BROWSE)
        reply_browsed(owner, reply_to, results);
    else
        buffer_append(reply_now(owner->engine, reply_to, count_values(values)), values.data, values.size);
}

static zjms_err_t error_cut_off(const host_t *owner)
{
    return error_set(ZJMS_EUNREACHABLE,
                     "the queue or subscription is on host %s, which is cut off; \"zjms-admin status\" says why",
                     owner->label);
}

static void send_question(engine_t *engine, slice_t args)
{
    relay_args_t question = ARGS_AS(relay_args_t, args);
    host_t *owner = question.owner;
    scan_t scan = scan_of(ARGS_TAIL(relay_args_t, args));
    char *client_id = text_copy(scan_str_or_nil(&scan));
    char *who = text_copy(scan_str(&scan));
    slice_t fields = scan_rest(&scan);
    if (owner->client) {
        host_act_as(owner, client_id, who);
        buffer_append(host_call(owner, question.verb, count_values(fields), pass_back,
                                ARGS(relay_args_t, owner, question.reply_to, question.verb)),
                      fields.data, fields.size);
    } else {
        reply_error(engine, question.reply_to, error_cut_off(owner));
    }
    free(client_id);
    free(who);
}

void relay_ask(host_t *owner, reply_address_t reply_to, const char *client_id, unsigned verb, slice_t fields)
{
    buffer_t *data = on_sync(owner->engine, send_question, ARGS(relay_args_t, owner, reply_to, verb));
    pack_text(data, client_id);
    pack_text(data, client_who(client_find(owner->engine, reply_to.client)));
    buffer_append(data, fields.data, fields.size);
}

zjms_err_t relay_command(client_t *client, const command_t *command, slice_t fields, host_t *owner)
{
    if (client->host)
        return error_set(ZJMS_EUNREACHABLE, "the queue or subscription is moving to host %s; try again", owner->label);
    relay_ask(owner, reply_address_of(client, command), client->connection->client_id, (unsigned)command->verb, fields);
    return ZJMS_OK;
}
