#include "queue/admin/consumer_list.h"

#include "queue/admin/scatter_gather.h"
#include "queue/binding/state.h"
#include "queue/delivery/prefetch.h"
#include "queue/hosts/host.h"

static const char *mode_name(consume_mode_t mode)
{
    static const char *const names[] = {[CONSUME_AUTO] = "auto",
                                        [CONSUME_CLIENT] = "client",
                                        [CONSUME_TRANSACTED] = "transacted",
                                        [CONSUME_PULLED] = "pulled",
                                        [CONSUME_INDIVIDUAL] = "individual"};
    return names[mode];
}

static const char *state_of(const consumer_t *consumer)
{
    if (consumer->is_cancelled)
        return "closed";
    if (!consumer_is_bound(consumer))
        return list_is_linked(&consumer->binding->unbound_link) ? "cut_off" : "ended";
    return prefetch_is_waiting(consumer) ? "waiting" : "busy";
}

static void pack_row(buffer_t *out, const consumer_t *consumer)
{
    const definition_t *wants = &consumer->binding->wants;
    const client_t *client = consumer->connection->client;
    pack_map(out, 12);
    pack_text_column(out, "destination", wants->destination);
    pack_text_column(out, "subscription", wants->key.name);
    pack_text_column(out, "host", host_label(consumer->engine, NULL));
    pack_text(out, "pid");
    if (client->pid > 0)
        pack_int(out, client->pid);
    else
        pack_nil(out);
    pack_text_column(out, "client_id", consumer->connection->client_id);
    pack_text_column(out, "selector", wants->selector);
    pack_text_column(out, "mode", mode_name(consumer->mode));
    pack_text_column(out, "state", state_of(consumer));
    pack_uint_column(out, "delivered", consumer->delivered);
    pack_uint_column(out, "unacknowledged", consumer->unacked.count);
    pack_uint_column(out, "prefetched", consumer->prefetched.count);
    pack_text_column(out, "who", client_who(client));
}

/* The name may be a destination's, with or without its prefix, or a subscription's. */
static bool is_named(const definition_t *wants, slice_t name)
{
    return !name.data || slice_is(name, wants->destination) ||
           slice_equals(name, name_bare(slice_of(wants->destination))) ||
           (wants->key.name && slice_is(name, wants->key.name));
}

zjms_err_t consumer_list(const admin_request_t *request)
{
    scatter_gather_t *gather =
        scatter_gather_new(request->client, request->reply_to, request->fields, scatter_gather_reply);
    slice_t name = request_argument(request, "name");
    LIST_EACH (consumer_t, consumer, &request->engine->delivery->consumers, link) {
        const definition_t *wants = &consumer->binding->wants;
        if (consumer->ops->is_remote || !consumer->connection->client || !wants->destination || !is_named(wants, name))
            continue;
        prefetch_flush_acks(consumer);
        pack_row(&gather->rows, consumer);
        gather->row_count++;
    }
    scatter_gather_part_done(gather);
    return ZJMS_OK;
}
