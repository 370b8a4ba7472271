#include "dispatcher/storage/storage.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/numbers.h"
#include "base/thread.h"

enum { FIRST_PAUSE_MS = 5, LONGEST_PAUSE_MS = 500 };

static void keep_outcome(failure_t *failure, zjms_err_t err)
{
    failure->code = err;
    if (err != ZJMS_OK)
        error_save(failure, err);
}

static void ask_store(store_t *store, storage_report_t *report)
{
    keep_outcome(&report->space_failure, store_free_space(store, &report->free_space));
    if (report->failure.code != ZJMS_OK) {
        report->free_space = 0;
        if (report->space_failure.code == ZJMS_OK)
            report->space_failure = report->failure;
        return;
    }
    report->returning_space = store_returning_space(store);
    report->stats = store_stats(store);
    report->upkeep_ms = store_deadline(store);
}

static void *open_embedded(void *opening)
{
    storage_opening_t *self = opening;
    keep_outcome(&self->failure, store_open(&self->config, &self->store));
    return NULL;
}

static zjms_err_t start_opening(storage_t *self, const store_config_t *config)
{
    size_t size = strlen(config->folder) + 1;
    storage_opening_t *opening = calloc(1, sizeof *opening + size);
    if (!opening)
        return error_no_memory();
    opening->config = *config;
    opening->config.folder = memcpy(opening->folder, config->folder, size);
    zjms_err_t err = thread_start("zjms-store", open_embedded, opening, &opening->thread);
    if (err == ZJMS_OK)
        self->opening = opening;
    else
        free(opening);
    return err;
}

zjms_err_t storage_open(storage_t *self, const store_config_t *config, lease_t *lease)
{
    self->max_disk = config->max_disk;
    return lease ? postgresql_open(config, lease, &self->store) : start_opening(self, config);
}

zjms_err_t storage_await_open(storage_t *self)
{
    storage_opening_t *opening = self->opening;
    if (!opening)
        return ZJMS_OK;
    pthread_join(opening->thread, NULL);
    self->opening = NULL;
    self->store = opening->store;
    zjms_err_t err = self->store ? ZJMS_OK : error_restore(&opening->failure);
    free(opening);
    return err;
}

static void drop_write_batch(storage_t *self)
{
    buffer_free(&self->write_batch.changes);
    buffer_free(&self->write_batch.reads);
    buffer_free(&self->job.results);
    self->has_write_batch = self->job.is_applied = false;
}

void storage_close(storage_t *self)
{
    storage_await_open(self);
    drop_write_batch(self);
    store_close(&self->store);
    *self = (storage_t){0};
}

void storage_fill(storage_t *self, engine_t *engine)
{
    if (!self->has_write_batch)
        self->has_write_batch = engine_take_write_batch(engine, &self->write_batch);
}

int64_t storage_deadline(const storage_t *self)
{
    if (self->is_running)
        return NEVER;
    return self->has_write_batch                              ? self->retry_ms
           : self->must_check_files || self->has_new_max_disk ? 0
                                                              : self->report.upkeep_ms;
}

bool storage_begin(storage_t *self, int64_t now_ms)
{
    if (now_ms < storage_deadline(self))
        return false;
    self->is_running = true;
    self->job.is_write_batch = self->has_write_batch;
    self->job.checks_files = self->must_check_files;
    self->job.sets_max_disk = self->has_new_max_disk;
    self->job.max_disk = self->max_disk;
    self->must_check_files = self->has_new_max_disk = false;
    return true;
}

static zjms_err_t run_write_batch(storage_t *self)
{
    zjms_err_t err =
        self->job.is_applied ? ZJMS_OK : store_apply(self->store, buffer_slice(&self->write_batch.changes));
    self->job.is_applied = err == ZJMS_OK;
    if (err == ZJMS_OK)
        err = store_rescue(self->store, self->job.checks_files);
    if (err == ZJMS_OK && self->write_batch.reads.size > 0)
        err = store_read(self->store, buffer_slice(&self->write_batch.reads), &self->job.results);
    return err;
}

void storage_run(storage_t *self)
{
    if (self->job.sets_max_disk)
        store_set_max_disk(self->store, self->job.max_disk);
    if (self->job.is_write_batch)
        keep_outcome(&self->job.report.failure, run_write_batch(self));
    else if (self->job.checks_files)
        store_rescue(self->store, true);
    else if (store_deadline(self->store) <= clock_boot_ms())
        store_upkeep(self->store);
    ask_store(self->store, &self->job.report);
    self->has_finished = true;
}

static void pause_write_batch(storage_t *self, int64_t now_ms)
{
    if (self->pause_ms == 0)
        log_error("%s; trying again until it works", self->report.failure.detail);
    self->pause_ms = MIN(MAX(2 * self->pause_ms, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    self->retry_ms = now_ms + self->pause_ms;
}

static const failure_t *space_failure(const storage_t *self)
{
    return self->lost_files.code != ZJMS_OK ? &self->lost_files : &self->report.space_failure;
}

static void report_space(const storage_t *self, engine_t *engine)
{
    /* The last report is about the old limit, so senders wait for the next. */
    if (self->lost_files.code == ZJMS_OK && self->awaits_max_disk) {
        engine_set_free_space(engine, 0, ZJMS_EFULL, "max_disk is being changed");
        engine_store_returning_space(engine, INT64_MAX);
        return;
    }
    const char *problem = storage_problem(self);
    engine_set_free_space(engine, problem ? 0 : self->report.free_space, space_failure(self)->code,
                          problem ? problem : "");
    engine_store_returning_space(engine, self->report.returning_space);
}

bool storage_collect(storage_t *self, engine_t *engine, int64_t now_ms)
{
    if (!self->has_finished)
        return false;
    self->has_finished = self->is_running = false;
    self->report = self->job.report;
    self->awaits_max_disk = self->has_new_max_disk;
    if (self->report.failure.code != ZJMS_OK) {
        pause_write_batch(self, now_ms);
    } else if (self->job.is_write_batch) {
        if (self->pause_ms > 0)
            log_info("the store works again");
        self->pause_ms = self->retry_ms = 0;
        engine_store_done(engine, buffer_slice(&self->job.results));
        drop_write_batch(self);
    }
    report_space(self, engine);
    return true;
}

void storage_set_lost_files(storage_t *self, engine_t *engine, zjms_err_t err)
{
    bool has_changed = self->lost_files.code != err;
    keep_outcome(&self->lost_files, err);
    if (has_changed)
        report_space(self, engine);
}

void storage_check_files(storage_t *self)
{
    self->must_check_files = true;
}

void storage_set_max_disk(storage_t *self, engine_t *engine, uint64_t bytes)
{
    if (bytes == self->max_disk)
        return;
    self->has_new_max_disk = self->awaits_max_disk = true;
    self->max_disk = bytes;
    report_space(self, engine);
}

const char *storage_problem(const storage_t *self)
{
    return space_failure(self)->code != ZJMS_OK ? space_failure(self)->detail : NULL;
}
