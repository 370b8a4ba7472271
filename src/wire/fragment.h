/*
 * libzmq allocates a frame as soon as it has read its size, so a dispatcher accepts only small frames from the network.
 * A client cuts a larger frame into fragments, each a frame with one VERB_FRAGMENT, and sends nothing between them.
 * Frames from the dispatcher are never cut.
 */
#ifndef WIRE_FRAGMENT_H
#define WIRE_FRAGMENT_H

#include "wire/command.h"

enum {
    FRAGMENT_FRAME_MOST = 96 * 1024, /* a dispatcher ends a link on which a larger frame comes */
    FRAGMENT_SIZE = 64 * 1024,
};

/* Append the fragment of `frame` that starts at `offset`, and return where the next starts: frame.size at the end. */
size_t fragment_pack(buffer_t *out, slice_t frame, size_t offset);
/* Read a VERB_FRAGMENT's fields. */
bool fragment_scan(scan_t *fields, uint64_t *frame_size, slice_t *bytes);

#endif
