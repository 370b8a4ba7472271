/*
 * A segment in which a publisher writes large frames once, for all the subscribers on its host to copy out.
 *
 * Only the publisher writes to it, so a subscriber that is stopped or killed can damage nothing. It starts with a stamp
 * for each unit of the rest, which changes before the unit does. So a reader that comes too late always finds out.
 */
#ifndef LINK_SHM_FRAME_POOL_H
#define LINK_SHM_FRAME_POOL_H

#include <zmq.h>

#include "wire/topic.h"

enum { POOL_SIZE = 32 << 20, POOL_UNIT_SIZE = 16 << 10, POOL_LARGEST_FRAME = POOL_SIZE / 2 };

typedef struct frame_pool frame_pool_t;

/* NULL if the process lacks memory, addresses or descriptors. */
frame_pool_t *frame_pool_new(void);
/* Its frames stay valid, and readers can still copy what it held. */
void frame_pool_destroy(frame_pool_t **self_p);
int frame_pool_fd(const frame_pool_t *self);

/*
 * Make a frame in the pool, for the caller to fill. Its space is free again when its last copy is closed, on any
 * thread. False if there is no room.
 */
bool frame_pool_allocate(frame_pool_t *self, size_t size, zmq_msg_t *frame);
/* Copy bytes into such a frame, and return where they end. */
char *frame_pool_write(char *at, slice_t bytes);
/* False unless the frame lies in the pool, which may be NULL. */
bool frame_pool_locate(const frame_pool_t *self, zmq_msg_t *frame, pool_place_t *place);
/* Give back the memory that has been free since the last call, and return whether the pool still has any. */
bool frame_pool_trim(frame_pool_t *self);

/* A subscriber's read-only mapping. */
typedef struct pool_view pool_view_t;

/* NULL if it is not a pool, or cannot be mapped. The caller keeps the descriptor. */
pool_view_t *pool_view_new(int fd);
void pool_view_destroy(pool_view_t **self_p);
/* Whether the place is within the pool, and has not been reused. `self` may be NULL. */
bool pool_view_has(const pool_view_t *self, pool_place_t place);
/* Copy out a place that it has. False if the place was reused meanwhile. */
bool pool_view_copy(const pool_view_t *self, pool_place_t place, void *out);

#endif
