/* Keeps a file writable when the disk is full. */
#ifndef BASE_OVERWRITE_H
#define BASE_OVERWRITE_H

/*
 * Ask that later writes to an empty file reuse its blocks. btrfs would otherwise need new space for each, so that on a
 * full disk a write fails, or for a mapped file raises SIGBUS. Other file systems ignore this.
 */
void overwrite_in_place(int fd);

#endif
