/*
 * Reloading the settings, and showing them. A reload takes all of the new file or none of it. Settings that need a
 * restart keep their running values.
 */
#include "dispatcher/dispatcher_state.h"

#include "base/config/listing.h"
#include "base/config/settings_reload.h"
#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "dispatcher/net/send_buffer.h"
#include "dispatcher/preflight.h"
#include "registry/key_rules.h"

typedef struct {
    const dispatcher_t *dispatcher;
    const settings_t *fresh;
    buffer_t rows;
    size_t row_count;
    buffer_t restart_keys;
} reload_t;

static bool needs_restart(const reload_t *self, const setting_t *setting)
{
    const mesh_t *mesh = self->dispatcher->mesh;
    if (setting->offset == offsetof(settings_t, max_message_size))
        return mesh && self->fresh->max_message_size > mesh_max_message_size(mesh);
    return (setting->flags & SETTING_READ_BY_DISPATCHER) && !(setting->flags & SETTING_RELOADS);
}

static void note_change(void *user, const listing_item_t *before, const listing_item_t *after)
{
    reload_t *self = user;
    const listing_item_t *item = after ? after : before;
    const char *effect = item->setting->flags & SETTING_READ_BY_DISPATCHER ? "applied" : "applies to new programs";
    if (needs_restart(self, item->setting)) {
        effect = "needs a restart";
        buffer_printf(&self->restart_keys, "%s%s", self->restart_keys.size > 0 ? ", " : "", item->key);
    }
    const char *old = before ? before->value : "(not set)", *new = after ? after->value : "(not set)";
    const char *const columns[][2] = {{"key", item->key}, {"old", old}, {"new", new}, {"effect", effect}};
    pack_map(&self->rows, COUNT_OF(columns));
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        pack_text(&self->rows, columns[i][0]);
        pack_text(&self->rows, columns[i][1]);
    }
    self->row_count++;
    log_info("%s changed from %s to %s: %s", item->key, old, new, effect);
}

static zjms_err_t find_changes(reload_t *self)
{
    listing_t before, after = {0};
    zjms_err_t err = listing_make(&before, self->dispatcher->settings, (slice_t){0});
    if (err == ZJMS_OK)
        err = listing_make(&after, self->fresh, (slice_t){0});
    if (err == ZJMS_OK)
        listing_each_change(&before, &after, note_change, self);
    listing_free(&before);
    listing_free(&after);
    return self->rows.failed || self->restart_keys.failed ? error_no_memory() : err;
}

/* A file that a restart would refuse is refused now, while someone is watching. */
static zjms_err_t load_fresh(const dispatcher_t *self, const settings_t **fresh_p)
{
    zjms_err_t err = settings_load_again(self->settings, fresh_p);
    if (err == ZJMS_OK && (err = preflight_check_settings(*fresh_p)) != ZJMS_OK)
        settings_destroy(fresh_p);
    return err;
}

static void apply(dispatcher_t *self, reload_t *reload)
{
    const settings_t *old = self->settings, *fresh = reload->fresh;
    for (const setting_t *setting = setting_table; setting->key; setting++)
        if (needs_restart(reload, setting))
            settings_keep(fresh, old, setting);
    self->settings = settings_share(fresh);
    buffer_free(&self->restart_keys);
    self->restart_keys = reload->restart_keys;
    reload->restart_keys = (buffer_t){0};

    allocator_set_budget(&self->allocator, fresh->max_memory);
    send_buffers_limit(fresh->max_memory / 8, self->home->path);
    /* A standby has no engine. */
    if (self->engine) {
        storage_set_max_disk(&self->storage, self->engine, fresh->max_disk);
        if (key_rules_write(self->home, fresh) != ZJMS_OK)
            log_error("programs that are running will not follow last_value_key: %s", zjms_error_detail());
        engine_reconfigure(self->engine,
                           &(engine_limits_t){fresh->max_memory, fresh->max_message_size, fresh->outcome_retention_ms});
    }
    if (self->mesh)
        mesh_set_settings(self->mesh, fresh);
    settings_destroy(&old);
}

zjms_err_t reload_run(dispatcher_t *self, buffer_t *rows)
{
    reload_t reload = {.dispatcher = self};
    zjms_err_t err = load_fresh(self, &reload.fresh);
    if (err == ZJMS_OK)
        err = find_changes(&reload);
    if (err == ZJMS_OK) {
        apply(self, &reload);
        log_info("reloaded %s", settings_file(self->settings));
        if (self->restart_keys.size > 0)
            log_warning("restart the dispatcher to change %s", self->restart_keys.data);
    } else {
        err = error_set(err, "%s; the dispatcher keeps its old settings", zjms_error_detail());
        log_error("cannot reload: %s", zjms_error_detail());
    }
    if (err == ZJMS_OK && rows) {
        pack_array(rows, reload.row_count);
        buffer_append(rows, reload.rows.data, reload.rows.size);
    }
    buffer_free(&reload.rows);
    buffer_free(&reload.restart_keys);
    settings_destroy(&reload.fresh);
    return err;
}

zjms_err_t reload_pack_settings(const dispatcher_t *self, slice_t destination, buffer_t *rows)
{
    const settings_t *fresh = NULL;
    listing_t running = {0}, pending = {0};
    zjms_err_t err = destination.data ? name_check(destination, true) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = listing_make(&running, self->settings, destination);
    if (err == ZJMS_OK && load_fresh(self, &fresh) == ZJMS_OK)
        err = listing_make(&pending, fresh, destination);
    if (err == ZJMS_OK)
        listing_pack(&running, fresh ? &pending : NULL, rows);
    listing_free(&running);
    listing_free(&pending);
    settings_destroy(&fresh);
    return err;
}

void reload_describe_problem(const dispatcher_t *self, buffer_t *out)
{
    const settings_t *fresh = NULL;
    if (settings_file_has_changed(self->settings)) {
        buffer_printf(out, "%s has changed since it was loaded", settings_file(self->settings));
        if (load_fresh(self, &fresh) == ZJMS_OK)
            buffer_printf(out, "; apply it with zjms-dispatcher --reload");
        else
            buffer_printf(out, ", and has a mistake: %s", zjms_error_detail());
    } else if (self->restart_keys.size > 0) {
        buffer_printf(out, "restart the dispatcher to change %s", self->restart_keys.data);
    }
    settings_destroy(&fresh);
}
