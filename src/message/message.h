/* What the layers that send and receive need from a message, beyond its public functions. */
#ifndef MESSAGE_MESSAGE_H
#define MESSAGE_MESSAGE_H

#include <zjms/message.h>

#include "message/block.h"
#include "message/encoded_message.h"

/*
 * Connects zjms_message_acknowledge to a session. Every message holds a reference to `life`, so this can outlive the
 * session. `acknowledge` must then return ZJMS_ECLOSED.
 */
typedef struct acknowledger {
    block_t life;
    zjms_err_t (*acknowledge)(struct acknowledger *self);
    zjms_err_t (*acknowledge_one)(struct acknowledger *self, uint64_t tag);
} acknowledger_t;

/* A message as it was delivered. A copy of this, with a reference to its block, is enough to deliver it again. */
typedef struct {
    block_t *block;      /* keeps `encoded` and the envelope's destination alive */
    envelope_t envelope; /* its `sequence` is that of the batch's first message */
    uint32_t index;      /* added to that sequence */
    uint32_t delivery_count;
    encoded_message_t encoded; /* from encoded_message_scan */
    int64_t expires_ms;        /* this and the next are on the boot clock, or NEVER */
    int64_t due_ms;
    uint64_t missed;
    bool missed_unknown;
    bool is_acknowledged;         /* it was acknowledged individually, through this message object */
    uint64_t tag;                 /* 0 unless its session settles messages one by one */
    acknowledger_t *acknowledger; /* with NULL, acknowledging does nothing */
} arrival_t;

/* Make a read-only message that takes its own references to the block and acknowledger. Nothing is decoded yet. */
zjms_err_t message_new_received(const arrival_t *arrival, zjms_message_t **self_p);

/* NULL for a message that was not received. */
const arrival_t *message_arrival(const zjms_message_t *self);

/* Exactly the number of bytes that message_pack appends. */
size_t message_packed_size(const zjms_message_t *self);
/* Appends the encoded message. Check the buffer's `failed` afterwards. */
void message_pack(const zjms_message_t *self, buffer_t *out);
/* Encodes the message without its body, for a selector. The result points into the message and `scratch`. */
void message_outline(const zjms_message_t *self, buffer_t *scratch, encoded_message_t *encoded);
/*
 * Copies in the envelope, whose `sequence` is this message's own. It fails only if memory runs out, so call it before
 * the message is sent.
 */
zjms_err_t message_set_envelope(zjms_message_t *self, const envelope_t *envelope, int64_t expires_ms, int64_t due_ms);

#endif
