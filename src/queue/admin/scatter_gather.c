#include "queue/admin/scatter_gather.h"

#include "queue/admin/state.h"
#include "queue/hosts/host.h"
#include "queue/hosts/state.h"

gathering_t *gathering_find(engine_t *engine, uint64_t serial)
{
    LIST_EACH (gathering_t, gathering, &engine->admin->gatherings, link)
        if (gathering->serial == serial)
            return gathering;
    return NULL;
}

static void got_rows(host_t *host, slice_t args, zjms_err_t err, scan_t *results)
{
    gathering_t *self = gathering_find(host->engine, ARGS_AS(uint64_t, args));
    if (!self)
        return;
    uint32_t count = err == ZJMS_OK ? scan_array(results) : 0;
    slice_t rows = scan_skip(results, count);
    if (!results->failed) {
        self->row_count += count;
        buffer_append(&self->rows, rows.data, rows.size);
    }
    gathering_part_done(self);
}

gathering_t *gathering_new(client_t *client, asker_t asker, slice_t fields, void (*finish)(gathering_t *self))
{
    engine_t *engine = client->engine;
    gathering_t *self = NEW(gathering_t);
    *self = (gathering_t){.engine = engine, .serial = engine_serial(engine), .asker = asker, .awaited = 1};
    self->finish = client->host ? gathering_reply : finish;
    list_append(&engine->admin->gatherings, &self->link);
    LIST_EACH (host_t, host, &engine->hosts->members, link) {
        if (client->host || !host->client)
            continue;
        buffer_append(host_call(host, VERB_ADMIN, 2, got_rows, ARGS(uint64_t, self->serial)), fields.data, fields.size);
        self->awaited++;
    }
    return self;
}

static void gathering_destroy(gathering_t *self)
{
    list_remove(&self->link);
    buffer_free(&self->rows);
    free(self);
}

void gathering_part_done(gathering_t *self)
{
    if (--self->awaited > 0)
        return;
    self->finish(self);
    gathering_destroy(self);
}

void gathering_reply(gathering_t *self)
{
    buffer_t *out = reply_now(self->engine, self->asker, 1);
    pack_array(out, self->row_count);
    buffer_append(out, self->rows.data, self->rows.size);
}

void gatherings_destroy(engine_t *engine)
{
    LIST_EACH (gathering_t, gathering, &engine->admin->gatherings, link)
        gathering_destroy(gathering);
}
