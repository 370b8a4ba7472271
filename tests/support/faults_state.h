/*
 * What faults.c shares with the shim, through a mapped file. Beside that file is an image of each of the store's files
 * as the disk has it: a sync copies the pages that were written since the last one.
 */
#ifndef SUPPORT_FAULTS_STATE_H
#define SUPPORT_FAULTS_STATE_H

#include <dirent.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#define FAULTS_VARIABLE "TEST_FAULTS"
#define FAULTS_STATE_FILE "state"
#define FAULTS_BOOT_ID_FILE "boot_id"

/* The files whose syncs matter. */
#define FAULTS_FILE_NAMES                                    \
    {                                                        \
        "store.db", "store.db-wal", "journal-0", "journal-1" \
    }

enum { FAULTS_FILES = 4, FAULTS_PAGE_SIZE = 4096, FAULTS_MOST_PAGES = 1 << 24 };

typedef struct {
    _Atomic uint64_t dirty_end; /* no page from this one on is dirty */
    _Atomic uint64_t dirty[FAULTS_MOST_PAGES / 64];
} faults_file_t;

typedef struct {
    char folder[PATH_MAX / 2];
    char store[PATH_MAX / 2];
    atomic_int syncs_to_pass;
    atomic_int syncs_to_fail;
    atomic_int calls_until_kill;
    atomic_bool failed_sync_kills;
    atomic_bool ignore_syncs;
    atomic_bool hold_syncs;
    atomic_int held_syncs;
    _Atomic uint64_t disk_size; /* 0 for the real disk */
    _Atomic int64_t wall_shift_ms;
    faults_file_t files[FAULTS_FILES];
} faults_state_t;

static inline uint64_t faults_disk_used(const faults_state_t *state)
{
    uint64_t used = 0;
    DIR *folder = opendir(state->store);
    if (!folder)
        return 0;
    struct stat status;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            used += (uint64_t)status.st_size;
    closedir(folder);
    return used;
}

#endif
