/* The writing end of a ring: its mapping, and the eventfd that wakes the reader. */
#ifndef LINK_SHM_RING_OUTPUT_H
#define LINK_SHM_RING_OUTPUT_H

#include <limits.h>

#include "link/shm/ring.h"

/* The descriptors that make up one ring in an offer. */
enum { RING_FD_SEGMENT, RING_FD_WAKE, RING_FDS };

/* Setting up a ring costs as much as it saves on a few frames, so a link gets one only after this many. */
enum { RING_AFTER_FRAMES = 8 };
/* A link sets its count of frames to this once an offer has gone out. */
#define RING_OFFERED UINT_MAX

/* Count a frame. An offer fails while the port is full or descriptors are short, so one is due at each doubling. */
static inline bool ring_offer_is_due(unsigned *frames)
{
    return *frames != RING_OFFERED && ++*frames >= RING_AFTER_FRAMES && (*frames & (*frames - 1)) == 0;
}

/* Make a new ring. Those that could not be made are -1, and opening either end then fails. */
void ring_fds_create(int fds[RING_FDS]);

typedef struct ring_output ring_output_t;

/* The caller keeps its descriptors. NULL on failure, which the other functions accept as a ring that is never open. */
ring_output_t *ring_output_open(const int fds[RING_FDS]);
/* False if the frame must go on the socket. `socket_frames` is how many have gone there. */
bool ring_output_send(ring_output_t *self, slice_t frame, uint32_t socket_frames);
void ring_output_close(ring_output_t **self_p);

#endif
