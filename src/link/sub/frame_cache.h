/*
 * Keeps the memory of large frames for the next ones. malloc would return it to the kernel whenever the inbox empties,
 * and faulting it in again costs several times as much as filling it.
 */
#ifndef LINK_SUB_FRAME_CACHE_H
#define LINK_SUB_FRAME_CACHE_H

#include <stdbool.h>
#include <zmq.h>

typedef struct frame_cache frame_cache_t;

/* NULL without memory. */
frame_cache_t *frame_cache_new(void);
/* Its frames stay valid, and their memory is then freed with them. */
void frame_cache_destroy(frame_cache_t **self_p);
/* Make a frame for the caller to fill. It may be closed on any thread, or in a forked child. False without memory. */
bool frame_cache_allocate(frame_cache_t *self, size_t size, zmq_msg_t *frame);

#endif
