/*
 * Startup recovery: opens the store, and rebuilds the directory and the engine from it and from the delivery logs.
 *
 * Delivery logs are never synced. They can be trusted only if the machine has not rebooted, and only with the store
 * that they were written beside. So each start stores its incarnation id, and writes a marker file among the delivery
 * logs that names the boot, the host and that incarnation. A store that has since run elsewhere, or an older copy of
 * it, does not match the marker.
 */
#include "dispatcher/dispatcher_state.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/pack.h"
#include "directory/unstored.h"
#include "dispatcher/preflight.h"
#include "registry/delivery_log_file.h"
#include "registry/key_rules.h"
#include "registry/names.h"
#include "store/util/clock_anchor.h"

#define MARKER HOME_DELIVERY_LOGS "/.boot"

enum { MARKER_MOST = 256, MARKER_LINE_SIZE = 128 };

static void warn_of_store(void *user __attribute__((unused)), const char *sentence)
{
    log_warning("%s", sentence);
}

static zjms_err_t make_store_folder(dispatcher_t *self, const char *folder)
{
    self->has_new_store = !store_exists(folder);
    zjms_err_t err = preflight_check_store_not_lost(self->home->path);
    return err == ZJMS_OK ? home_make_folder(self->home, STORE_FOLDER) : err;
}

zjms_err_t recovery_open_store(dispatcher_t *self)
{
    char *folder = home_path(self->home, self->lease ? POSTGRESQL_FOLDER : STORE_FOLDER);
    store_config_t config = {.folder = folder, .max_disk = self->settings->max_disk, .warn = warn_of_store};
    zjms_err_t err = !folder ? error_no_memory() : self->lease ? ZJMS_OK : make_store_folder(self, folder);
    if (err == ZJMS_OK)
        err = storage_open(&self->storage, &config, self->lease);
    free(folder);
    return err;
}

static bool is_own_record(slice_t key)
{
    return slice_is(key, KEY_IDENTITY) || slice_is(key, KEY_START) || slice_is(key, KEY_CLIENT_PORT) ||
           mesh_owns_record(key);
}

static zjms_err_t restore_own(void *user, record_kind_t kind, slice_t key, slice_t value)
{
    dispatcher_t *self = user;
    if (kind != RECORD_DIRECTORY || !is_own_record(key))
        return ZJMS_OK;
    bool is_sound = slice_is(key, KEY_IDENTITY)      ? uid_parse(value, &self->host)
                    : slice_is(key, KEY_CLIENT_PORT) ? uid_parse(value, &self->client_port_secret)
                    : slice_is(key, KEY_START)       ? uid_parse(value, &self->last_start)
                                                     : !self->mesh || mesh_restore(self->mesh, key, value);
    return is_sound ? ZJMS_OK
                    : error_set(ZJMS_ECORRUPT, "the record %.*s in the store cannot be read", SLICE_ARGS(key));
}

static zjms_err_t restore_identity(dispatcher_t *self)
{
    self->host = store_host(self->storage.store);
    failover_note_served(self);
    zjms_err_t err = uid_random(&self->incarnation);
    if (err == ZJMS_OK)
        err = store_each_record(self->storage.store, restore_own, self);
    /* On a full disk it must still start, and programs have their own settings. */
    if (err == ZJMS_OK && key_rules_write(self->home, self->settings) != ZJMS_OK)
        log_warning("programs that are running will not follow last_value_key: %s", zjms_error_detail());
    if (err != ZJMS_OK || uid_equals(home_host(self->home), self->host))
        return err;
    if (self->lease && !uid_is_none(home_host(self->home)))
        log_warning("this home belonged to the host with id %s, and now serves the one that the database has",
                    uid_text(home_host(self->home)).text);
    return home_set_host(self->home, self->host);
}

static zjms_err_t restore_to_catalog(void *catalog, record_kind_t kind, slice_t key, slice_t value)
{
    return kind == RECORD_DIRECTORY && !is_own_record(key) ? catalog_restore(catalog, key, value) : ZJMS_OK;
}

/* Without the `host` setting, the label stays the machine's name at the first start, even if that changes. */
static void choose_label(dispatcher_t *self, slice_t member_key)
{
    const entry_t *entry = catalog_find(self->catalog, ENTRY_MEMBER, member_key);
    member_t member;
    if (self->settings->host)
        snprintf(self->label, sizeof self->label, "%s", self->settings->host);
    else if (entry && member_parse(entry->value, &member))
        snprintf(self->label, sizeof self->label, "%.*s", SLICE_ARGS(member.label));
    else if (gethostname(self->label, sizeof self->label - 1) != 0 || !self->label[0])
        snprintf(self->label, sizeof self->label, "%.8s", member_key.data);
}

static void publish_client_url(const dispatcher_t *self, slice_t member_key)
{
    buffer_t url = {0};
    if (self->settings->client_listen)
        pack_text(&url, self->settings->client_advertise);
    catalog_write(self->catalog, ENTRY_CLIENT_URL, member_key, (slice_t){url.data, url.size});
    buffer_free(&url);
}

/* It is stored by the first sync, before any user can be told the key that comes from it. */
static zjms_err_t keep_client_port_secret(dispatcher_t *self)
{
    if (!self->settings->client_listen || !uid_is_none(self->client_port_secret))
        return ZJMS_OK;
    zjms_err_t err = uid_random(&self->client_port_secret);
    if (err == ZJMS_OK)
        engine_put_directory_record(self->engine, slice_of(KEY_CLIENT_PORT),
                                    slice_of(uid_text(self->client_port_secret).text));
    return err;
}

static zjms_err_t restore_directory(dispatcher_t *self)
{
    self->catalog = catalog_new(self->host);
    zjms_err_t err = store_each_record(self->storage.store, restore_to_catalog, self->catalog);
    if (err != ZJMS_OK)
        return err;
    uid_text_t key = uid_text(self->host);
    choose_label(self, slice_of(key.text));
    buffer_t member = {0};
    member_pack(&member, &(member_t){slice_of(self->label), slice_of(self->settings->advertise)});
    if (member.failed)
        return error_no_memory();
    catalog_write(self->catalog, ENTRY_MEMBER, slice_of(key.text), buffer_slice(&member));
    buffer_free(&member);
    publish_client_url(self, slice_of(key.text));
    naming_handler_t handler = driver_for_naming(self);
    return naming_new(self->home, &self->catalog, self->mesh != NULL, &handler, &self->naming);
}

static zjms_err_t restore_to_engine(void *engine, record_kind_t kind, slice_t key, slice_t value)
{
    return kind == RECORD_DIRECTORY ? ZJMS_OK : engine_restore_record(engine, kind, key, value);
}

static void restore_totals(void *engine, const totals_t *totals)
{
    engine_restore_totals(engine, totals);
}

static zjms_err_t discard_delivery_log(void *user, const char *name)
{
    const dispatcher_t *self = user;
    delivery_log_t *delivery_log;
    /* Its client may still be running, and must learn that acknowledgements written here no longer count. */
    if (delivery_log_file_map(self->home, name, &delivery_log) == ZJMS_OK)
        delivery_log->forgotten = DELIVERY_LOG_CLOSED;
    delivery_log_file_unmap(&delivery_log);
    delivery_log_file_remove(self->home, name);
    return ZJMS_OK;
}

static zjms_err_t restore_delivery_log(void *user, const char *name)
{
    dispatcher_t *self = user;
    delivery_log_t *delivery_log;
    zjms_err_t err = delivery_log_file_map(self->home, name, &delivery_log);
    if (err == ZJMS_OK)
        engine_restore_delivery_log(self->engine, name, delivery_log);
    /* A file that is too short was never given to a consumer. */
    return err == ZJMS_ECORRUPT || err == ZJMS_ENOTFOUND ? discard_delivery_log(self, name) : err;
}

static zjms_err_t restore_engine(dispatcher_t *self, bool delivery_logs_lost, uid128_t start)
{
    engine_config_t config = {
        .host = self->host,
        .incarnation = self->incarnation,
        .host_label = self->label,
        .max_memory = self->settings->max_memory,
        .max_message_size = self->settings->max_message_size,
        .heartbeat_timeout_ms = self->settings->heartbeat_timeout_ms,
        .resume_timeout_ms = self->settings->resume_timeout_ms,
        .silence_limit_ms = settings_silence_limit_ms(self->settings),
        .outcome_retention_ms = self->settings->outcome_retention_ms,
        .store_clock_offset_ms = store_clock_offset_ms(self->storage.store),
        .delivery_logs_lost = delivery_logs_lost,
        .has_other_homes = self->lease != NULL,
    };
    engine_driver_t driver = driver_for_engine(self);
    self->engine = engine_new(&config, &driver, self->now_ms);
    engine_set_time(self->engine, self->now_ms, clock_wall_ms());

    storage_t *storage = &self->storage;
    uint64_t writes_at_start = store_stats(storage->store).sequence;
    zjms_err_t err = store_each_record(storage->store, restore_to_engine, self->engine);
    if (err == ZJMS_OK)
        err = home_each_file(self->home, HOME_DELIVERY_LOGS,
                             delivery_logs_lost ? discard_delivery_log : restore_delivery_log, self);
    if (err == ZJMS_OK)
        err = keep_client_port_secret(self);
    if (err != ZJMS_OK)
        return err;
    self->start_batch = 0;
    if (!uid_equals(start, self->last_start))
        self->start_batch =
            engine_put_directory_record(self->engine, slice_of(KEY_START), slice_of(uid_text(start).text));
    /* A new store has nothing to recover, so local clients are served during its first sync. */
    if (!self->has_new_store || self->mesh || self->settings->client_listen)
        storage_fill(storage, self->engine);
    storage_begin(storage, self->now_ms);
    storage_run(storage);
    if (storage->job.report.failure.code != ZJMS_OK)
        return error_restore(&storage->job.report.failure);
    if ((err = store_each_totals(storage->store, restore_totals, self->engine)) != ZJMS_OK)
        return err;
    if (!self->lease)
        unstored_restore(self->home, self->engine);
    engine_start(self->engine);
    unstored_delete(self->home, self->engine);
    if (storage->job.report.failure.code != ZJMS_OK)
        return error_restore(&storage->job.report.failure);
    storage_collect(storage, self->engine, self->now_ms);
    if (self->mesh)
        mesh_start(
            self->mesh,
            &(mesh_identity_t){self->host, self->incarnation, self->label, self->lease ? lease_id(self->lease) : 0},
            writes_at_start);
    naming_start(self->naming, self->engine);
    failover_tell_group(self);
    return ZJMS_OK;
}

typedef struct {
    char text[MARKER_LINE_SIZE];
} marker_line_t;

/* `start` is none for a store that has no KEY_START record. */
static marker_line_t marker_line(const dispatcher_t *self, uid128_t start)
{
    marker_line_t line;
    snprintf(line.text, sizeof line.text, "%s %s%s%s\n", uid_text(clock_anchor_of_this_boot().boot).text,
             uid_text(self->host).text, uid_is_none(start) ? "" : " ", uid_is_none(start) ? "" : uid_text(start).text);
    return line;
}

static bool delivery_logs_match_store(const dispatcher_t *self)
{
    buffer_t found = {0};
    marker_line_t line = marker_line(self, self->last_start);
    bool is_marked = home_read_file(self->home, MARKER, MARKER_MOST, &found) == ZJMS_OK && found.size > 0 &&
                     memmem(found.data, found.size, line.text, strlen(line.text));
    buffer_free(&found);
    return is_marked && !uid_is_none(clock_anchor_of_this_boot().boot) && !store_saw_reboot(self->storage.store);
}

/* Until this start's record is synced, a crash may leave the store naming either start, so the marker names both. */
static bool write_marker(const dispatcher_t *self, bool names_last_start_too)
{
    char text[MARKER_MOST];
    snprintf(text, sizeof text, "%s%s", marker_line(self, self->incarnation).text,
             names_last_start_too ? marker_line(self, self->last_start).text : "");
    bool is_written = home_write_file(self->home, MARKER, slice_of(text), false) == ZJMS_OK;
    if (!is_written)
        log_warning("%s", zjms_error_detail());
    return is_written;
}

static zjms_err_t restore_with_marker(dispatcher_t *self)
{
    bool delivery_logs_lost = !delivery_logs_match_store(self);
    if (delivery_logs_lost)
        home_remove_file(self->home, MARKER, false);
    /* If the marker cannot be rewritten, it stays valid as long as the store keeps naming the last start. */
    bool is_renamed = delivery_logs_lost || write_marker(self, true);
    zjms_err_t err = restore_engine(self, delivery_logs_lost, is_renamed ? self->incarnation : self->last_start);
    /* If this fails, the next start only marks more messages as redelivered, which is safe. */
    if (err == ZJMS_OK && is_renamed)
        write_marker(self, false);
    return err;
}

zjms_err_t recovery_run(dispatcher_t *self)
{
    zjms_err_t err = self->storage.opening ? ZJMS_OK : recovery_open_store(self);
    if (err == ZJMS_OK)
        err = storage_await_open(&self->storage);
    if (err == ZJMS_OK)
        err = restore_identity(self);
    if (err == ZJMS_OK)
        err = home_make_folder(self->home, HOME_DELIVERY_LOGS);
    if (err == ZJMS_OK)
        err = restore_directory(self);
    return err == ZJMS_OK ? restore_with_marker(self) : err;
}
