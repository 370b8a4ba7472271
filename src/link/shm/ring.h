/*
 * A ring buffer that carries one direction's short frames beside a ZeroMQ link, and so spares them two of libzmq's
 * threads. This is the protocol alone, with no system call; zjms-protocol(7) has the layout.
 *
 * The writer may put any frame on the socket instead. Each frame in the ring says how many went on the socket before
 * it, so the reader merges the two in the order of sending. Neither side ever waits for the other, and one store
 * publishes a whole frame, so either may be killed or stopped at any instruction.
 */
#ifndef LINK_SHM_RING_H
#define LINK_SHM_RING_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#include "base/slice.h"

enum { RING_CAPACITY = 16 * 1024, RING_FRAME_MOST = 5 * 1024 };

typedef struct {
    _Atomic uint32_t written; /* bytes, modulo 2^32, as `read` is */
    _Atomic uint32_t wants_wake;
    _Atomic uint32_t is_open;
    alignas(64) _Atomic uint32_t read;
    alignas(64) char bytes[RING_CAPACITY];
} ring_t;

/* Zero it, then set `ring`. */
typedef struct {
    ring_t *ring;
    uint32_t written;
    uint32_t read; /* as last seen */
} ring_writer_t;

typedef enum {
    RING_REFUSED, /* the frame must go on the socket */
    RING_WRITTEN,
    RING_MUST_WAKE, /* it is written, and the reader must be told */
} ring_outcome_t;

/* `socket_frames` is how many frames have been sent on the socket, modulo 2^32. */
ring_outcome_t ring_write(ring_writer_t *self, slice_t frame, uint32_t socket_frames);

/* The frame is a private copy, valid during the call. An absent one means that the ring is damaged, and is the last. */
typedef void ring_frame_fn(void *user, slice_t frame);

/* Zero it, then set the first four fields. Clearing `on_frame` ends the reading. */
typedef struct {
    ring_t *ring;
    ring_frame_fn *on_frame;
    void *user;
    uint32_t socket_frames; /* how many have been handled */
    uint32_t read;
    uint32_t written; /* as last seen */
} ring_reader_t;

/* Let the writer use the ring, or send it back to the socket. What it has written can still be read. */
void ring_set_open(ring_reader_t *self, bool is_open);
/* Handle the frames whose turn it is. Call it when woken, and before handling each frame from the socket. */
void ring_read(ring_reader_t *self);
/* Call it after handling each frame from the socket. It handles those that were waiting for that one. */
void ring_count_socket_frame(ring_reader_t *self);

#endif
