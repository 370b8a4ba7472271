/*
 * Memory that processes share by descriptor. It has no name, so the kernel frees it with its last user, and its size is
 * sealed, so no process can cause a SIGBUS in another by shrinking it.
 *
 * Shared memory is only ever a shortcut, so nothing in this folder sets the thread's error detail.
 */
#ifndef LINK_SHM_SEGMENT_H
#define LINK_SHM_SEGMENT_H

#include <stdbool.h>
#include <stddef.h>

/* Returns its descriptor, or -1. It reads as zeros, and takes no memory until it is reserved or touched. */
int segment_create(const char *name, size_t size);
/* Allocate a range now, so that a lack of memory is a failure here and not a signal later. */
bool segment_reserve(int fd, size_t offset, size_t size);
/*
 * Map it, to be released by munmap. The descriptor may then be closed, and a forked child does not inherit the mapping.
 * NULL unless it is a sealed segment of that size.
 */
void *segment_map(int fd, size_t size, bool writable);

#endif
