/*
 * Tracks disk space. A reserve file sets aside enough to apply the whole journal and to keep storing acknowledgements.
 * When the disk fills, the reserve is released, and new messages are refused until it can be allocated again.
 */
#ifndef STORE_JOURNAL_SPACE_H
#define STORE_JOURNAL_SPACE_H

#include "store/util/folder.h"

typedef struct {
    const folder_t *folder;
    uint64_t max_disk;
    uint64_t rotation_size; /* the size at which the journal switches files */
    int reserve_fd;
    uint64_t reserved;
    bool exhausted; /* the reserve has been released */
} space_t;

void space_init(space_t *self, const folder_t *folder, uint64_t max_disk);
void space_set_limit(space_t *self, uint64_t max_disk);
void space_close(space_t *self);
/* Fit the reserve to a journal of this size. */
void space_reserve(space_t *self, uint64_t journal_size);
/* The disk is full. Returns whether giving up the reserve freed anything. */
bool space_release(space_t *self);
/* Releases the reserve from any thread. The space_t notices at its next space_available. */
bool space_empty_reserve(const folder_t *folder);
/* Whether the reserve could be made again if the journal and the WALs gave up `held` bytes. */
bool space_would_recover(const space_t *self, uint64_t held);
/* The bytes free for new messages, when the databases use `stored` bytes and have `waiting` more to apply. */
zjms_err_t space_available(space_t *self, uint64_t stored, uint64_t waiting, uint64_t *bytes);

#endif
