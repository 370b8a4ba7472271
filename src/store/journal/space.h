/*
 * Disk space. A reserve file holds enough for the database to take in the whole journal and for acknowledgements to
 * go on. It is given up when the disk fills, and no new messages are taken until it is back.
 */
#ifndef STORE_JOURNAL_SPACE_H
#define STORE_JOURNAL_SPACE_H

#include "store/util/folder.h"

typedef struct {
    const folder_t *folder;
    uint64_t max_disk;
    uint64_t rotation_size; /* how far a journal file is filled */
    int reserve_fd;
    uint64_t reserved;
    bool exhausted; /* the reserve is gone */
} space_t;

void space_init(space_t *self, const folder_t *folder, uint64_t max_disk);
void space_close(space_t *self);
/* Fit the reserve to a journal of this size. */
void space_reserve(space_t *self, uint64_t journal_size);
/* The disk is full. Returns whether giving up the reserve freed anything. */
bool space_release(space_t *self);
/* The same behind the back of any space_t, which finds out at its next space_available. */
bool space_empty_reserve(const folder_t *folder);
/* Whether the reserve could be made again if the journal and the WALs gave up `held` bytes. */
bool space_would_recover(const space_t *self, uint64_t held);
/* The room for messages, when the databases use `stored` bytes and have `waiting` bytes yet to take in. */
zjms_err_t space_available(space_t *self, uint64_t stored, uint64_t waiting, uint64_t *bytes);

#endif
