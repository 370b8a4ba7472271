#include "admin/snapshot.h"

#include "admin/live.h"
#include "base/clock.h"
#include "registry/lock.h"

static json_t *scope_argument(snapshot_scope_t scope)
{
    return scope == SNAPSHOT_OF_HOST ? json_pack("{ss}", "scope", "host") : NULL;
}

static zjms_err_t ask_dispatcher(snapshot_t *self, admin_t *admin, snapshot_scope_t scope)
{
    if (admin->home && !dispatcher_is_running(admin->home))
        return error_set(ZJMS_ENODISPATCHER, "no dispatcher runs in %s", admin->home->path);
    zjms_err_t err = scope == SNAPSHOT_WITHOUT_STATUS ? ZJMS_OK : admin_ask(admin, "status", NULL, &self->status);
    if (err == ZJMS_ESECURITY) /* a user who may not see the hosts may still see some queues */
        err = ZJMS_OK;
    if (err == ZJMS_OK && strcmp(row_text(json_array_get(self->status, 0), "role"), "standby") == 0)
        return ZJMS_OK;
    if (err == ZJMS_OK)
        err = admin_ask(admin, "queue.list", scope_argument(scope), &self->queues);
    if (err == ZJMS_OK)
        err = admin_ask(admin, "subscription.list", scope_argument(scope), &self->subscriptions);
    if (err == ZJMS_OK && json_object_get(json_array_get(self->status, 0), "membership"))
        err = admin_ask(admin, "peer.list", NULL, &self->peers);
    return err;
}

zjms_err_t snapshot_take(snapshot_t *self, admin_t *admin, snapshot_scope_t scope)
{
    *self = (snapshot_t){0};
    admin->never_waits = true;
    zjms_err_t err = admin_open_factory(admin);
    if (err == ZJMS_OK && !admin_is_network(admin))
        err = admin_open_home(admin);
    if (err == ZJMS_OK)
        err = ask_dispatcher(self, admin, scope);
    if (err == ZJMS_ENODISPATCHER || err == ZJMS_EINDOUBT || err == ZJMS_ETIMEDOUT) {
        snapshot_free(self);
        /* A query changes nothing, so one that was cut short leaves nothing in doubt. */
        error_save(&self->absence, ZJMS_ENODISPATCHER);
        err = ZJMS_OK;
    }
    /* A home has its live topics to show even without a dispatcher. */
    if (err == ZJMS_OK && !admin->home && self->absence.code != ZJMS_OK)
        self->topics = json_array();
    else if (err == ZJMS_OK)
        err = live_topics(admin, &self->topics);
    if (err != ZJMS_OK)
        snapshot_free(self);
    self->taken_ms = clock_boot_ms();
    return err;
}

void snapshot_free(snapshot_t *self)
{
    json_decref(self->topics);
    json_decref(self->status);
    json_decref(self->queues);
    json_decref(self->subscriptions);
    json_decref(self->peers);
    *self = (snapshot_t){0};
}
