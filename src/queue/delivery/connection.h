/*
 * A connection is the state that the dispatcher keeps for one application connection. It outlives the socket, so that
 * the application can reconnect.
 */
#ifndef QUEUE_DELIVERY_CONNECTION_H
#define QUEUE_DELIVERY_CONNECTION_H

#include "queue/core/client.h"

struct connection {
    engine_t *engine;
    uid128_t id;
    uid_text_t key;
    client_t *client; /* This is NULL while the connection has no socket. */
    list_t absent_link;
    char *client_id;
    int pid;
    bool is_network;
    bool may_be_elsewhere;   /* It was restored from a store that other homes share, and has not returned. */
    int64_t absent_since_ms; /* This is when a network connection was first found to have no socket, or NEVER. */

    ranges_t done; /* These requests are done, and must not be repeated if they are resent. */
    uint64_t oldest_request;
    /* Once these are synced, that part of its work has taken effect, and is on disk if it is persistent. */
    uint64_t write_batches[SYNC_SCOPE_COUNT];
    engine_record_t record;
    bool has_record;
    bool has_ended;

    list_t consumers;
    zhashx_t *consumers_by_number;
    engine_timer_t resume_timer;
    ranges_t temporary_queues;

    struct connection_ingest *ingest; /* The ingest folder owns this. */
};

/* Find the connection, or create it with no socket. */
connection_t *connection_open(engine_t *engine, uid128_t id);
void connection_set_client_id(connection_t *self, slice_t client_id);
/* The queue will be deleted when the connection ends. */
void connection_add_temporary_queue(connection_t *self, uint64_t number);
void connection_attach(connection_t *self, client_t *client);
/* The socket has gone, so give back the messages that the connection holds. */
void connection_detach(connection_t *self);
/* End a connection that will never return. */
void connection_end(connection_t *self);
/* Free the connection's memory and leave the store as it is. */
void connection_destroy(connection_t *self);
zjms_err_t connection_restore(engine_t *engine, slice_t value);

/* Forget the requests below the client's oldest open one, and return whether `request` was done before. */
bool connection_has_done(connection_t *self, uint64_t request, uint64_t oldest_request);
/* Store that the request is done, in the same write batch as its changes. */
void connection_note_done(connection_t *self, uint64_t request);
/* End the connection at its client's request. Returns the write batch that the answer must wait for. */
uint64_t connection_close(connection_t *self);
/* Make VERB_BYE, and a VERB_SYNC of that scope or of everything, wait for the write batch. */
void connection_note_change(connection_t *self, sync_scope_t scope, uint64_t write_batch);

handler_fn handle_hello, handle_sync, handle_ping, handle_create, handle_delete;

#endif
