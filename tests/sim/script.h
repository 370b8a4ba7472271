/*
 * A script is a test whose clients send exactly the commands that it gives, in a world with no randomness.
 *
 * Fields are written as text, separated by spaces: numbers, 'strings', <binary>, nil, true, false, [arrays] and {maps}.
 */
#ifndef SIM_SCRIPT_H
#define SIM_SCRIPT_H

#include "sim/world.h"

/* The first field of an encoded text message. */
enum { KIND_TEXT = 1 };

/* A peer is one scripted connection. Only the consumer that it opened last can take messages. */
typedef struct {
    node_t *node;
    uid128_t *id;
    client_t *client;
    pipe_t down;
    uint64_t request;
    bool is_answered; /* Its last request has been answered. */
    zjms_err_t status;
    buffer_t results;
    delivery_log_t *delivery_log;
    deque_t buffered;
    uint64_t delivered;
    buffer_t words;
    buffer_t reasons; /* This has a line for each dead letter that it has taken. */
} peer_t;

typedef struct {
    world_t *world;
    peer_t peers[PEERS];
} script_t;

/* The script's hosts are started and linked, and are labelled a, b and c. */
script_t *script_new(unsigned hosts);
void script_destroy(script_t *self);
/* Let that much time pass, while the engines do all their work. */
void script_run(script_t *self, int64_t duration_ms);
/* Crash the host and start it again. Its peers stay alive, with no socket. */
void script_restart(script_t *self, unsigned host);

/* Give the peer a new socket and send VERB_HELLO. If the peer was killed, it becomes a new connection. */
peer_t *script_connect(script_t *self, unsigned peer, unsigned host, const char *client_id);
void peer_kill(peer_t *self);

/* Append the fields that `text` describes, and return how many there are. */
uint32_t pack_spelled(buffer_t *out, const char *text);
/* Pack a batch with one message for each letter of `bodies`. A capital letter's message is in message group "g". */
void pack_lettered_batch(buffer_t *out, batch_t batch, const char *bodies);

/* Return the header of a batch of persistent messages that have no delay and never expire. */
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
/* `source` is the last three fields of VERB_CONSUME. The consumer's number is 1. */
zjms_err_t script_consume(script_t *self, peer_t *peer, consume_mode_t mode, const char *source);
/* Take up to `most` messages. The result has each one's letter, followed by its delivery count unless that is 1. */
const char *script_take(script_t *self, peer_t *peer, unsigned most);

/* Run the commands and faults that the bytes choose on two hosts. They must still serve a well-behaved client. */
void faults_run(slice_t bytes);

#endif
