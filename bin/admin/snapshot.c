#include "admin/snapshot.h"

#include "admin/live.h"
#include "base/clock.h"
#include "client/util/factory.h"
#include "registry/lock.h"

static zjms_err_t ask_dispatcher(snapshot_t *self, console_t *console)
{
    if (!dispatcher_is_running(console->home))
        return error_set(ZJMS_ENODISPATCHER, "no dispatcher runs in %s", console->home->path);
    zjms_err_t err = console_request(console, "status", NULL, &self->status);
    if (err == ZJMS_OK)
        err = console_request(console, "queue.list", NULL, &self->queues);
    if (err == ZJMS_OK)
        err = console_request(console, "subscription.list", NULL, &self->subscriptions);
    if (err == ZJMS_OK && factory_settings(console->factory)->listen)
        err = console_request(console, "peer.list", NULL, &self->peers);
    return err;
}

zjms_err_t snapshot_take(snapshot_t *self, console_t *console)
{
    *self = (snapshot_t){0};
    zjms_err_t err = console_open_home(console);
    if (err == ZJMS_OK)
        err = ask_dispatcher(self, console);
    if (err == ZJMS_ENODISPATCHER || err == ZJMS_EINDOUBT || err == ZJMS_ETIMEDOUT) {
        snapshot_free(self);
        error_save(&self->absence, err);
        err = ZJMS_OK;
    }
    if (err == ZJMS_OK)
        err = live_topics(console, &self->topics);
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
