/*
 * Checks, backs up, restores and salvages the store in the folder `path`. A call that fails sets the error detail. It
 * returns ZJMS_ENOTFOUND if there is no store, ZJMS_EUNSUPPORTED if a newer zjms wrote it, and ZJMS_EBUSY if the
 * dispatcher must stop first.
 */
#ifndef STORE_ADMIN_H
#define STORE_ADMIN_H

#include <limits.h>

#include "store/store.h"

typedef struct {
    /* Called with a sentence for each piece of damage; may be NULL. */
    void (*finding)(void *user, const char *sentence);
    void *user;

    /* Filled in by the call: */
    uint32_t version;
    uint64_t queues;           /* those that have messages */
    uint64_t messages;         /* undamaged ones only */
    uint64_t records;          /* undamaged ones only */
    uint64_t damaged_messages; /* as far as they can be counted */
    uint64_t findings;
    char kept[PATH_MAX]; /* where restore or salvage put the store that it replaced; empty if there was none */
} store_report_t;

/* Verify every checksum and structure, changing nothing. Works while the dispatcher runs. ZJMS_ECORRUPT on findings. */
zjms_err_t store_check(const char *path, store_report_t *report);
/* The same for a backup, which needs no store. */
zjms_err_t store_check_backup(const char *file, store_report_t *report);
/*
 * Write all that was confirmed before the call to one new, synced file. Works while the dispatcher runs.
 * ZJMS_EEXISTS if `file` exists. What is damaged is reported and left out, and the backup still succeeds.
 */
zjms_err_t store_backup(const char *path, const char *file, store_report_t *report);
/* The same for another kind of store. `fill` makes a store of the empty file `copy`. */
zjms_err_t store_backup_with(zjms_err_t (*fill)(const void *source, const char *copy, store_report_t *report),
                             const void *source, const char *file, store_report_t *report);
/* Check a backup and make it the store. A store that is already there is moved aside, to `kept`. */
zjms_err_t store_restore(const char *path, const char *file, store_report_t *report);
/* Builds a new store from all undamaged data, and moves the old one to `kept`. An undamaged store is left alone. */
zjms_err_t store_salvage(const char *path, store_report_t *report);

#endif
