/*
 * Noticing that an open store's files were removed, moved or replaced. Writes to them would still succeed, but no later
 * start would find what they hold.
 */
#ifndef STORE_REMOVAL_H
#define STORE_REMOVAL_H

#include "store/store.h"

enum { REMOVAL_FILES = 4 };

typedef struct {
    uint64_t device;
    uint64_t inode;
} file_id_t;

typedef struct {
    file_id_t files[REMOVAL_FILES];
    bool was_noticed;
} removal_t;

/* Remember which files the store has opened. */
void removal_init(store_t *store);
/* store_check_files, which the first time that it fails also saves a backup of all that was confirmed. */
zjms_err_t removal_check(store_t *store);

#endif
