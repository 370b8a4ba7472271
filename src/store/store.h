/*
 * The store applies the engine's changes and answers its reads (wire/change.h). One thread at a time drives it.
 *
 * For each write batch, call store_apply until it succeeds, then store_read until it succeeds, then store_free_space,
 * and give the results to the engine. When no batch is waiting and store_deadline has passed, call store_upkeep.
 *
 * store_open opens the embedded store, and postgresql/postgresql.h the other kind. A call that fails sets the error
 * detail.
 */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "base/uid.h"
#include "wire/change.h"

/* The store's folder inside a home. */
#define STORE_FOLDER "store"

typedef struct store store_t;

typedef struct {
    const char *folder; /* made if it is missing; its files get the folder's access, less the right to execute */
    uint64_t max_disk;  /* 0 for no limit */
    /* Something that an operator should know. Called on whichever thread is driving the store; may be NULL. */
    void (*warn)(void *user, const char *sentence);
    void *user;
} store_config_t;

/* False only when the folder is known to hold no store. */
bool store_exists(const char *folder);
/* ZJMS_EUNSUPPORTED if a newer zjms wrote it. It changes no file, and the store may be in use. */
zjms_err_t store_check_version(const char *path);
/*
 * Open or create a store, and recover it. All that it then holds is synced.
 * ZJMS_EBUSY: another process has it. ZJMS_EUNSUPPORTED: a newer zjms wrote it. ZJMS_ECORRUPT: it needs salvaging.
 * None of the three changes a file.
 */
zjms_err_t store_open(const store_config_t *config, store_t **self_p);
/* Nothing that store_apply accepted depends on this call. Accepts NULL. */
void store_close(store_t **self_p);

/* This host's id, chosen at random when the store was created. */
uid128_t store_host(const store_t *self);
/* Whether the machine restarted, or the store was restored, since it was last open: engine_config_t.delivery_logs_lost.
 */
bool store_saw_reboot(const store_t *self);
/* What the store adds to the boot clock to get its own clock. It does not change while the store is open. */
int64_t store_clock_offset_ms(const store_t *self);

typedef zjms_err_t store_record_fn(void *user, record_kind_t kind, slice_t key, slice_t value);
typedef void store_totals_fn(void *user, const totals_t *totals);

/* Visit the records that never expire, by kind and then key. An error from `visit` ends the walk and is returned. */
zjms_err_t store_each_record(store_t *self, store_record_fn *visit, void *user);
/* Visit each queue that has, or had, persistent rows. */
zjms_err_t store_each_totals(store_t *self, store_totals_fn *visit, void *user);

/*
 * Apply a batch of changes, all or nothing, and sync those that are persistent. An empty batch costs nothing.
 * After a failure, pause and call again with the same batch, and make no other call but store_free_space or store_close
 * in between; a restart may find the batch applied or not.
 */
zjms_err_t store_apply(store_t *self, slice_t changes);
/* Append the results of `reads` to `results`. A failure leaves `results` as it was, and the call may be repeated. */
zjms_err_t store_read(store_t *self, slice_t reads, buffer_t *results);

/*
 * How many more bytes of messages fit. If none do, it returns ZJMS_EFULL for max_disk or a full disk, or ZJMS_EIO while
 * the disk is failing, and sets the error detail. It is cheap enough to call after every write batch.
 */
zjms_err_t store_free_space(store_t *self, uint64_t *bytes);
/* At most this much more will fit once upkeep has finished the recent writes. */
uint64_t store_returning_space(const store_t *self);
/* Call it between write batches, and then call store_free_space. */
void store_set_max_disk(store_t *self, uint64_t bytes);

/*
 * Releases the reserve on a full disk, so that a consumer's file, such as a delivery log, can be created. Returns
 * whether that freed anything. Any thread may call it at any time.
 */
bool store_spare_disk(const store_t *self);

/* ZJMS_EIO if its files were removed or replaced, after which it has no free space. Any thread may ask, at any time. */
zjms_err_t store_check_files(const store_t *self);
/*
 * A store whose files are gone saves a backup beside its folder. Call this after store_apply, until it succeeds, before
 * confirming the batch: it adds any new messages to that backup. store_apply looks for the files itself.
 */
zjms_err_t store_rescue(store_t *self, bool checks_files);

/* When store_upkeep has something to do, on the boot clock, or NEVER. It may be now. */
int64_t store_deadline(const store_t *self);
/*
 * Does a few milliseconds of maintenance: checkpoints, returning disk space and removing expired records. A failure is
 * logged and retried later. Space may have been freed, so call store_free_space afterwards.
 */
void store_upkeep(store_t *self);

typedef struct {
    uint64_t disk_bytes;    /* the size of all its files */
    uint64_t sequence;      /* how many batches were synced since the store was created */
    uint64_t write_batches; /* the rest count from store_open */
    uint64_t syncs;
    uint64_t failures;
} store_stats_t;

store_stats_t store_stats(const store_t *self);

#endif
