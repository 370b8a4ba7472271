/* A connection: what an application keeps at its dispatcher from one socket to the next. */
#ifndef QUEUE_DELIVERY_CONNECTION_H
#define QUEUE_DELIVERY_CONNECTION_H

#include "queue/core/client.h"

struct connection {
    engine_t *engine;
    uid128_t id;
    uid_text_t key;
    client_t *client; /* NULL while it is absent */
    list_t absent_link;
    char *client_id;
    int pid;

    ranges_t done; /* requests that must not be done again */
    uint64_t oldest_request;
    uint64_t write_batch; /* its persistent sends and its acknowledgements are on disk by then */
    engine_record_t record;
    bool has_record;

    list_t consumers;
    zhashx_t *consumers_by_number;
    engine_timer_t resume_timer;
    ranges_t temporary_queues;

    struct connection_ingest *ingest; /* the ingest folder owns this */
};

/* Find it, or make an absent one. */
connection_t *connection_open(engine_t *engine, uid128_t id);
void connection_set_client_id(connection_t *self, slice_t client_id);
/* The queue ends with the connection. */
void connection_add_temporary_queue(connection_t *self, uint64_t number);
void connection_attach(connection_t *self, client_t *client);
/* Its socket has gone: give back what it holds. */
void connection_detach(connection_t *self);
/* It will never return. */
void connection_end(connection_t *self);
/* Free its memory and leave the store as it is. */
void connection_destroy(connection_t *self);
zjms_err_t connection_restore(engine_t *engine, slice_t value);

/* Take the client's floor, and return whether the request was done before. */
bool connection_has_done(connection_t *self, uint64_t request, uint64_t oldest_request);
/* Store, with the changes that it made, that the request is done. */
void connection_note_done(connection_t *self, uint64_t request);
/* VERB_SYNC is to wait for the changes so far. */
void connection_note_change(connection_t *self);

handler_fn handle_hello, handle_bye, handle_sync, handle_create, handle_delete;

#endif
