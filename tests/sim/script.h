/*
 * Scripts: clients that say exactly what a test tells them to, in a world that runs without the dice.
 *
 * Fields are written as text: numbers, 'strings', <binary>, nil, true, false, [arrays] and {maps}. Spaces part them.
 */
#ifndef SIM_SCRIPT_H
#define SIM_SCRIPT_H

#include "sim/world.h"

/* A connection. Of its consumers, only the one that it opened last can take messages. */
typedef struct {
    node_t *node;
    uid128_t *id;
    client_t *client;
    pipe_t down;
    uint64_t request;
    bool is_answered; /* its last request */
    zjms_err_t status;
    buffer_t results;
    delivery_log_t *delivery_log;
    deque_t buffered;
    uint64_t delivered;
    buffer_t words;
} peer_t;

typedef struct {
    world_t *world;
    peer_t peers[PEERS];
} script_t;

/* Its hosts are started and linked, and are labelled a, b and c. */
script_t *script_new(unsigned hosts);
void script_destroy(script_t *self);
/* Let that long pass, with all that the engines have to do in it. */
void script_run(script_t *self, int64_t duration_ms);
/* Crash the host and start it again. Its peers live on, with no socket. */
void script_restart(script_t *self, unsigned host);

/* Give the peer a new socket and say hello. If it was killed, it is a new connection. */
peer_t *script_connect(script_t *self, unsigned peer, unsigned host, const char *client_id);
void peer_kill(peer_t *self);

/* Append the fields that `text` spells, and return how many they are. */
uint32_t pack_spelled(buffer_t *out, const char *text);
/* A run of messages, one for each letter of `bodies`. A capital letter's message is in group "g". */
void pack_lettered_batch(buffer_t *out, batch_t batch, const char *bodies);

/* The envelope of persistent messages that neither wait nor expire. */
static inline batch_t lasting_batch(const char *destination)
{
    return (batch_t){
        .envelope = {.destination = slice_of(destination), .priority = PRIORITY_DEFAULT, .persistent = true},
        .expires_ms = NEVER,
        .due_ms = BATCH_AT_ONCE};
}

/* These give the engine a command, and let nothing else happen. */
void peer_give(peer_t *self, uint64_t verb, uint64_t request, slice_t fields);
void peer_tell(peer_t *self, unsigned verb, const char *format, ...) __attribute__((format(printf, 3, 4)));
void peer_tell_send(peer_t *self, uint64_t transaction, batch_t batch, const char *bodies);

/* Run for a moment, and return the answer to the peer's last request, or ZJMS_ETIMEDOUT when there is none. */
zjms_err_t script_await(script_t *self, peer_t *peer);
#define script_ask(self, peer, ...) (peer_tell(peer, __VA_ARGS__), script_await(self, peer))
/* Send persistent messages. */
zjms_err_t script_send(script_t *self, peer_t *peer, const char *destination, const char *bodies);
/* `source` is VERB_CONSUME's last three fields. The consumer's number is 1. */
zjms_err_t script_consume(script_t *self, peer_t *peer, consume_mode_t mode, const char *source);
/* Take up to `most` messages, as many as come. Each gives its letter, then its delivery count unless that is 1. */
const char *script_take(script_t *self, peer_t *peer, unsigned most);

/* Do what the bytes say to two hosts, sense or nonsense. They must go on serving a client that behaves. */
void faults_batch(slice_t bytes);

#endif
