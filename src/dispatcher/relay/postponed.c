/*
 * Opening or closing a tap takes files and sockets, and one frame can ask for thousands. So once a turn has spent a few
 * milliseconds on that, further commands wait, and the links take turns.
 */
#include "dispatcher/relay/state.h"

#include "queue/users.h"

enum { TURN_NS = 5000000, MOST_POSTPONED_SIZE = 8 << 20 };

typedef struct {
    list_t in_link;
    command_t command;
    size_t size;
    char fields[];
} postponed_t;

static zjms_err_t handle_timed(relay_link_t *link, command_t *command)
{
    int64_t started_ns = clock_boot_ns();
    zjms_err_t err = subscribe_handle(link, command);
    link->relay->subscribing_ns += clock_boot_ns() - started_ns;
    return err;
}

zjms_err_t postponed_handle(relay_link_t *link, command_t *command)
{
    relay_t *relay = link->relay;
    if (list_is_empty(&link->postponed) && relay->subscribing_ns < TURN_NS)
        return handle_timed(link, command);
    slice_t fields = scan_rest(&command->fields);
    if (link->postponed_size > MOST_POSTPONED_SIZE)
        return error_set(ZJMS_ERESOURCE, "the connection has too many unanswered requests to subscribe");
    postponed_t *self = must_have(calloc(1, sizeof *self + fields.size));
    memcpy(self->fields, fields.data, fields.size);
    self->command = (command_t){command->verb, command->request, scan_of((slice_t){self->fields, fields.size})};
    self->size = sizeof *self + fields.size;
    link->postponed_size += self->size;
    link->client->relayed_count += command->verb == VERB_SUBSCRIBE;
    list_append(&link->postponed, &self->in_link);
    if (!list_is_linked(&link->in_postponing))
        list_append(&relay->postponing_links, &link->in_postponing);
    return ZJMS_OK;
}

static void take_out(relay_link_t *link, postponed_t *self)
{
    list_remove(&self->in_link);
    link->postponed_size -= self->size;
    link->client->relayed_count -= self->command.verb == VERB_SUBSCRIBE;
    list_remove(&link->in_postponing);
    if (!list_is_empty(&link->postponed))
        list_append(&link->relay->postponing_links, &link->in_postponing);
}

void postponed_work(relay_t *relay)
{
    relay->subscribing_ns = 0;
    for (relay_link_t *link; relay->subscribing_ns < TURN_NS &&
                             (link = LIST_FRONT(&relay->postponing_links, relay_link_t, in_postponing));) {
        postponed_t *self = CONTAINER_OF(link->postponed.next, postponed_t, in_link);
        take_out(link, self);
        zjms_err_t err = engine_client_is_greeted(link->client) ? handle_timed(link, &self->command) : ZJMS_OK;
        if (err != ZJMS_OK)
            engine_refuse(relay->config.engine, link->client, &self->command, err);
        free(self);
    }
    /* While some wait, newcomers go behind them. */
    if (list_is_empty(&relay->postponing_links))
        relay->subscribing_ns = 0;
}

void postponed_free(relay_link_t *link)
{
    LIST_EACH (postponed_t, self, &link->postponed, in_link) {
        take_out(link, self);
        free(self);
    }
}
