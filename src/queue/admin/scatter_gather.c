#include "queue/admin/scatter_gather.h"

#include "queue/admin/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"

scatter_gather_t *scatter_gather_find(engine_t *engine, uint64_t serial)
{
    LIST_EACH (scatter_gather_t, gather, &engine->admin->gathers, link)
        if (gather->serial == serial)
            return gather;
    return NULL;
}

static void got_rows(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    scatter_gather_t *self = scatter_gather_find(host->engine, ARGS_AS(uint64_t, args));
    if (!self)
        return;
    uint32_t count = err == ZJMS_OK ? scan_array(results) : 0;
    slice_t rows = scan_skip(results, count);
    if (!results->failed) {
        self->row_count += count;
        buffer_append(&self->rows, rows.data, rows.size);
    }
    scatter_gather_part_done(self);
}

scatter_gather_t *scatter_gather_new(client_t *client, reply_address_t reply_to, slice_t fields,
                                     void (*finish)(scatter_gather_t *self))
{
    engine_t *engine = client->engine;
    scatter_gather_t *self = NEW(scatter_gather_t);
    *self = (scatter_gather_t){.engine = engine, .serial = engine_serial(engine), .reply_to = reply_to, .awaited = 1};
    self->finish = client->host ? scatter_gather_reply : finish;
    list_append(&engine->admin->gathers, &self->link);
    LIST_EACH (host_t, host, &engine->hosts->members, link) {
        if (client->host || !host->client || !fields.data)
            continue;
        buffer_append(host_call(host, VERB_ADMIN, 2, got_rows, ARGS(uint64_t, self->serial)), fields.data, fields.size);
        self->awaited++;
    }
    return self;
}

static void scatter_gather_destroy(scatter_gather_t *self)
{
    timer_cancel(&self->engine->timers, &self->read_timer);
    list_remove(&self->link);
    buffer_free(&self->rows);
    free(self);
}

void scatter_gather_part_done(scatter_gather_t *self)
{
    if (--self->awaited > 0)
        return;
    self->finish(self);
    scatter_gather_destroy(self);
}

void scatter_gather_reply(scatter_gather_t *self)
{
    buffer_t *out = reply_now(self->engine, self->reply_to, 1);
    pack_array(out, self->row_count);
    buffer_append(out, self->rows.data, self->rows.size);
}

void scatter_gathers_destroy(engine_t *engine)
{
    LIST_EACH (scatter_gather_t, gather, &engine->admin->gathers, link)
        scatter_gather_destroy(gather);
}
