/*
 * Carries the engine's write batches to the store, retries those that fail, and runs the store's upkeep in between.
 * Only storage_run is slow. It shares no state with the other calls, so it runs outside the loop's mutex.
 */
#ifndef DISPATCHER_STORAGE_STORAGE_H
#define DISPATCHER_STORAGE_STORAGE_H

#include <pthread.h>

#include "queue/engine.h"
#include "store/postgresql/postgresql.h"

/* What the store said after its last job. */
typedef struct {
    failure_t failure; /* why the write batch failed */
    uint64_t free_space;
    uint64_t returning_space;
    failure_t space_failure;
    store_stats_t stats;
    int64_t upkeep_ms;
} storage_report_t;

/* The embedded store, while a thread of its own opens it. */
typedef struct {
    pthread_t thread;
    store_config_t config;
    store_t *store;
    failure_t failure;
    char folder[];
} storage_opening_t;

typedef struct {
    storage_opening_t *opening;
    store_t *store;
    write_batch_t write_batch;
    bool has_write_batch;
    bool is_running;
    int64_t pause_ms; /* 0 unless the write batch has failed */
    int64_t retry_ms;
    storage_report_t report;
    failure_t lost_files; /* why sends are refused whatever the store reports */
    bool must_check_files;
    bool has_new_max_disk;
    bool awaits_max_disk; /* until the job that carries it is collected */
    uint64_t max_disk;

    /* Only the thread in storage_run may touch this, from storage_begin until `has_finished`. */
    struct {
        bool is_write_batch;
        bool checks_files;
        bool sets_max_disk;
        uint64_t max_disk;
        bool is_applied;
        buffer_t results;
        storage_report_t report;
    } job;
    atomic_bool has_finished;
} storage_t;

/* `lease` is NULL for the embedded store, which opens in the background. */
zjms_err_t storage_open(storage_t *self, const store_config_t *config, lease_t *lease);
/* Call it after storage_open and before the calls below. It fails if the store could not be opened. */
zjms_err_t storage_await_open(storage_t *self);
void storage_close(storage_t *self);

/* Take the engine's next write batch, unless the last one is unfinished. */
void storage_fill(storage_t *self, engine_t *engine);
/* When storage_begin will next return true, or NEVER. */
int64_t storage_deadline(const storage_t *self);
/* Start a job if one is due. If it returns true, the caller must call storage_run. */
bool storage_begin(storage_t *self, int64_t now_ms);
void storage_run(storage_t *self);
/* Tell the engine how a finished job went. False when there is none. */
bool storage_collect(storage_t *self, engine_t *engine, int64_t now_ms);
/* Refuse sends with `err` and this thread's error detail from now on, or accept them again if it is ZJMS_OK. */
void storage_set_lost_files(storage_t *self, engine_t *engine, zjms_err_t err);
/* Have the next job look for the store's files, and rescue what they held if they are gone. */
void storage_check_files(storage_t *self);
/* Have the next job give the store this limit. */
void storage_set_max_disk(storage_t *self, engine_t *engine, uint64_t bytes);
/* Why sends are being refused, or NULL. */
const char *storage_problem(const storage_t *self);

#endif
