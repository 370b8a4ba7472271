/*
 * A reply slot is a page that one client shares with its dispatcher. A short reply wakes the waiting thread through a
 * futex there, which saves passing through two of ZeroMQ's threads. Messages never go this way.
 *
 * The slot counts the frames that the dispatcher has sent on the socket, and a client may listen only when it has read
 * them all. So a frame that comes through the slot stays in order with them.
 */
#ifndef LINK_OS_REPLY_SLOT_H
#define LINK_OS_REPLY_SLOT_H

#include "registry/home.h"

enum { REPLY_SLOT_FRAME_SIZE = 32 };

typedef struct reply_slot reply_slot_t;

/* The dispatcher's side. `frames` is how many it has put on the socket so far. */
zjms_err_t reply_slot_create(const home_t *home, uint32_t frames, uint64_t *number_p, reply_slot_t **self_p);
void reply_slot_remove(const home_t *home, uint64_t number);
/* Remove those that an earlier dispatcher left. */
void reply_slots_remove_all(const home_t *home);
/* Pass the frame to a listening client. If this returns false, the frame is counted and must be sent on the socket. */
bool reply_slot_post(reply_slot_t *self, slice_t frame);

/* The client's side. */
zjms_err_t reply_slot_open(const home_t *home, uint64_t number, reply_slot_t **self_p);
/* Whether every frame that the dispatcher has begun to send has been read. */
bool reply_slot_is_quiet(const reply_slot_t *self, uint32_t frames_read);
/* Start listening. It fails unless the slot is quiet. Only one thread at a time may listen. */
bool reply_slot_listen(reply_slot_t *self, uint32_t frames_read);
/* Sleep until the next frame comes through the slot or the socket. It may return sooner. */
void reply_slot_sleep(reply_slot_t *self, uint32_t frames_read, int64_t timeout_ns);
void reply_slot_leave(reply_slot_t *self);
/* Wake the listener from another thread. */
void reply_slot_interrupt(reply_slot_t *self);
/* Take the frame that was posted, if any, and return its size. Call this before handling a frame from the socket. */
size_t reply_slot_take(reply_slot_t *self, char frame[REPLY_SLOT_FRAME_SIZE]);

/* Either side. Accepts NULL. */
void reply_slot_close(reply_slot_t **self_p);

#endif
