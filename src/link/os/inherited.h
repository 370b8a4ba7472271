/*
 * Closes the library's connections in a forked child. libzmq makes them close-on-exec, but a child that does not
 * exec would hold them open, and the dispatcher or a subscriber would never see the parent die.
 *
 * These functions need no reactor mutex.
 */
#ifndef LINK_OS_INHERITED_H
#define LINK_OS_INHERITED_H

#include <sys/types.h>

#include "base/list.h"

/*
 * Have children close every connection to a subscriber on this host. libzmq does not say which descriptors those are,
 * so the child finds them by the paths that they are connected to.
 */
void inherited_close_subscriber_links(void);

/* A connection to the dispatcher. It is tracked by descriptor, because other programs use the same socket name. */
typedef struct {
    list_t link;
    int fd;
    ino_t inode; /* libzmq may close the descriptor at any moment, and its number may be reused */
} inherited_uplink_t;

/*
 * Have children close `fd`, if it is still connected to a dispatcher: at that tcp port, or in a home if it is 0. `self`
 * must start as all zeros.
 */
void inherited_uplink_set(inherited_uplink_t *self, int fd, int port);
void inherited_uplink_clear(inherited_uplink_t *self);

#endif
