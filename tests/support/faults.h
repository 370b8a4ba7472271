/*
 * Faults of one host's disk and clock. They reach the processes that were started with faults_variables, which preload
 * a shim, and take effect at once. The disk is the store's folder; use this from before the store is made.
 * It needs no test around it.
 */
#ifndef SUPPORT_FAULTS_H
#define SUPPORT_FAULTS_H

#include <stdbool.h>
#include <stdint.h>

enum { FAULTS_FOREVER = INT32_MAX };

typedef struct faults faults_t;

/* The home must exist. The faults are kept in a new folder beside it. NULL with errno set on failure. */
faults_t *faults_new(const char *home);
void faults_destroy(faults_t **self_p);
/* Assignments to put before a shell command. */
const char *faults_variables(const faults_t *self);

/* After `passing` more syncs, `count` fail. As on Linux, a failed sync leaves its pages clean though unwritten. */
void faults_fail_syncs(faults_t *self, int passing, int count);
/* A process whose sync fails is killed before it can try again. */
void faults_kill_on_failed_sync(faults_t *self, bool kills);
/* How many syncs have yet to fail. */
int faults_syncs_to_fail(const faults_t *self);
/* Let syncs succeed and do nothing. */
void faults_ignore_syncs(faults_t *self, bool ignore);
/* Make every sync wait, of any file and not only the store's, until this is called with false. */
void faults_hold_syncs(faults_t *self, bool hold);
/* How many have waited since the hold began. */
int faults_held_syncs(const faults_t *self);
/* The process that makes the `count`th write or sync from now is killed instead. 0 for none. */
void faults_kill_at(faults_t *self, int count);

/* Make the disk so small that it has this many bytes free now. What the store frees, it can use again. */
void faults_fill_disk(faults_t *self, uint64_t free_bytes);
void faults_free_disk(faults_t *self);

/* The wall clock reads this much more than the real one. */
void faults_shift_wall_clock(faults_t *self, int64_t shift_ms);
/*
 * With the host's processes dead, take the store back to what was synced, remove the delivery logs, and begin
 * another boot.
 * With a `seed` other than 0, random sectors that were not synced survive too. False with errno set on failure.
 */
bool faults_cut_power(faults_t *self, unsigned seed);

#endif
