/*
 * Detects that an open store's files were removed, moved or replaced. Writes would still succeed, but the next start
 * would not find the data.
 */
#ifndef STORE_REMOVAL_H
#define STORE_REMOVAL_H

#include "store/store.h"
#include "store/util/folder.h"

typedef struct embedded embedded_t;

enum { REMOVAL_FILES = 4 };

typedef struct {
    uint64_t device;
    uint64_t inode;
} file_id_t;

typedef struct {
    path_t paths[REMOVAL_FILES];
    file_id_t files[REMOVAL_FILES];
    bool was_noticed;
    bool has_unsaved_messages; /* they were written to the removed files, and must not be confirmed yet */
    path_t copy;               /* the rescued backup, or empty */
} removal_t;

/* Remember which files the store has opened. */
void removal_init(embedded_t *store);
/* As store_check_files, but the first failure also saves a backup of everything that was confirmed. */
zjms_err_t removal_check(embedded_t *store);
/* Save the backup again, with all that has been applied since. */
zjms_err_t removal_save(embedded_t *store);

#endif
