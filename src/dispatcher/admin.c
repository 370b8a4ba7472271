#include "dispatcher/parts.h"

#include <unistd.h>

#include "config.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "directory/actions.h"
#include "dispatcher/descriptors.h"

static uint32_t pack_texts(const dispatcher_t *self, buffer_t *out)
{
    uid_text_t host = uid_text(self->host);
    const char *const texts[][2] = {
        {"host", self->label},        {"host_id", host.text},     {"group", self->settings->group},
        {"version", PACKAGE_VERSION}, {"home", self->home->path}, {"store_problem", storage_problem(&self->storage)},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        pack_text(out, texts[i][0]);
        pack_text(out, texts[i][1]);
    }
    return COUNT_OF(texts);
}

static uint32_t pack_figures(const dispatcher_t *self, buffer_t *out)
{
    const store_figures_t *store = &self->storage.report.figures;
    const struct {
        const char *name;
        uint64_t value;
    } figures[] = {
        {"pid", (uint64_t)getpid()},
        {"uptime_ms", (uint64_t)(self->now_ms - self->started_ms)},
        {"clients", router_peer_count(self->router)},
        {"refused_connections", descriptors_refused_connections()},
        {"resident_bytes", heap_resident_bytes()},
        {"max_memory", self->settings->max_memory},
        {"disk_bytes", store->disk_bytes},
        {"max_disk", self->settings->max_disk},
        {"store_syncs", store->syncs},
        {"store_failures", store->failures},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        pack_text(out, figures[i].name);
        pack_uint(out, figures[i].value);
    }
    return COUNT_OF(figures);
}

static zjms_err_t answer_status(dispatcher_t *self, peer_t *peer, uint64_t request)
{
    buffer_t pairs = {0};
    uint32_t count = pack_texts(self, &pairs);
    count += pack_figures(self, &pairs);
    count += engine_pack_status(self->engine, &pairs);
    zjms_err_t err = pairs.failed ? error_no_memory() : ZJMS_OK;
    if (err == ZJMS_OK && request != 0) {
        buffer_t *out = router_outbox(self->router, peer);
        reply_pack(out, request, 1);
        pack_array(out, 1);
        pack_map(out, count);
        buffer_append(out, pairs.data, pairs.size);
    }
    buffer_free(&pairs);
    return err;
}

bool admin_handle(dispatcher_t *self, peer_t *peer, const command_t *command)
{
    scan_t fields = command->fields;
    slice_t action = scan_str(&fields);
    zjms_err_t err;
    if (slice_is(action, "status"))
        err = answer_status(self, peer, command->request);
    else if (directory_has_action(action))
        err = naming_request(self->naming, peer_number(peer), command->request, action, scan_skip(&fields, 1));
    else
        return false;
    if (err != ZJMS_OK && command->request != 0)
        reply_pack_error(router_outbox(self->router, peer), command->request, err, zjms_error_detail());
    return true;
}
