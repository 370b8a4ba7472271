/*
 * A bell: a page that one client's link shares with its dispatcher, so that a short reply can wake the thread that
 * waits for it directly, rather than through two of ZeroMQ's threads. Messages never go this way.
 *
 * The bell counts the frames that the dispatcher has put on the socket, and a client can listen only while it has read
 * them all. So a frame that comes through the bell keeps its place among them.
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
/* Hand the frame to a listener. When this is false the frame must go on the socket, and has been counted. */
bool reply_slot_post(reply_slot_t *self, slice_t frame);

/* The client's side. */
zjms_err_t reply_slot_open(const home_t *home, uint64_t number, reply_slot_t **self_p);
/* Whether every frame that the dispatcher has begun to send has been read. */
bool reply_slot_is_quiet(const reply_slot_t *self, uint32_t frames_read);
/* False unless it is quiet. One thread at a time may listen. */
bool reply_slot_listen(reply_slot_t *self, uint32_t frames_read);
/* Sleep while it is listened to, which ends with the next frame on either path. It may return sooner. */
void reply_slot_sleep(reply_slot_t *self, uint32_t frames_read, int64_t timeout_ns);
void reply_slot_leave(reply_slot_t *self);
/* End the listening from another thread. */
void reply_slot_interrupt(reply_slot_t *self);
/* Take the frame that was rung, if any, and return its size. Call this before handling a frame from the socket. */
size_t reply_slot_take(reply_slot_t *self, char frame[REPLY_SLOT_FRAME_SIZE]);

/* Either side. Accepts NULL. */
void reply_slot_close(reply_slot_t **self_p);

#endif
