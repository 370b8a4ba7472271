/*
 * Sockets that a forked child must not keep. libzmq makes its descriptors close-on-exec, but a child that does not exec
 * would hold them open, and the other end would never see the parent die.
 */
#ifndef BASE_UNINHERITED_H
#define BASE_UNINHERITED_H

#include <sys/types.h>

#include "base/list.h"

/* All zeros is none. */
typedef struct {
    list_t link;
    int fd;
    ino_t inode; /* libzmq may close the descriptor at any moment, and its number be used again */
} uninherited_t;

/* Have children close `fd`, provided that it is a socket connected to a path that ends in `peer_name`. */
void uninherited_set(uninherited_t *self, int fd, const char *peer_name);
void uninherited_clear(uninherited_t *self);

#endif
