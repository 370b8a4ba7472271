/*
 * The admin commands that the dispatcher answers itself (status, config.*, peer.list, peer.reidentify) or passes to the
 * directory.
 */
#include "dispatcher/dispatcher_state.h"

#include <unistd.h>

#include "config.h"

#include "base/log.h"
#include "base/numbers.h"
#include "base/pack.h"
#include "directory/actions.h"
#include "dispatcher/os/descriptors.h"
#include "wire/arguments.h"

static const char *store_problem(const dispatcher_t *self)
{
    /* An idle store would not notice that its files have gone, so check now. */
    if (store_check_files(self->storage.store) != ZJMS_OK)
        return zjms_error_detail();
    if (self->lease_report.problem[0])
        return self->lease_report.problem;
    if (!storage_problem(&self->storage) && engine_is_short_of_disk(self->engine))
        return "the disk, or max_disk, is too full for the messages being sent; consume messages or free some space";
    return storage_problem(&self->storage);
}

static uint32_t pack_texts(const dispatcher_t *self, buffer_t *out)
{
    uid_text_t host = uid_text(self->host);
    buffer_t settings_problem = {0};
    reload_describe_problem(self, &settings_problem);
    const char *const texts[][2] = {
        {"host", self->label},
        {"host_id", host.text},
        {"group", self->settings->group},
        {"version", PACKAGE_VERSION},
        {"home", self->home->path},
        {"store_problem", store_problem(self)},
        {"settings_problem", settings_problem.data},
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        pack_text(out, texts[i][0]);
        pack_text(out, texts[i][1]);
    }
    buffer_free(&settings_problem);
    return COUNT_OF(texts);
}

static uint32_t pack_stats(const dispatcher_t *self, buffer_t *out)
{
    const store_stats_t *store = &self->storage.report.stats;
    size_t network_clients = self->client_router ? router_peer_count(self->client_router) : 0;
    const struct {
        const char *name;
        uint64_t value;
    } stats[] = {
        {"pid", (uint64_t)getpid()},
        {"uptime_ms", (uint64_t)(self->now_ms - self->started_ms)},
        {"clients", router_peer_count(self->router) + network_clients},
        {"network_clients", network_clients},
        {"refused_connections", descriptors_refused_connections()},
        {"resident_bytes", allocator_resident_bytes()},
        {"max_memory", self->settings->max_memory},
        {"disk_bytes", store->disk_bytes},
        {"max_disk", self->settings->max_disk},
        {"store_syncs", store->syncs},
        {"store_failures", store->failures},
    };
    for (size_t i = 0; i < COUNT_OF(stats); i++) {
        pack_text(out, stats[i].name);
        pack_uint(out, stats[i].value);
    }
    return COUNT_OF(stats);
}

static zjms_err_t answer_status(dispatcher_t *self, peer_t *peer, uint64_t request)
{
    buffer_t pairs = {0};
    uint32_t count = pack_texts(self, &pairs);
    count += failover_pack_status(self, &pairs);
    count += pack_stats(self, &pairs);
    if (self->mesh)
        count += mesh_pack_status(self->mesh, &pairs);
    count += engine_pack_status(self->engine, &pairs);
    zjms_err_t err = pairs.failed ? error_no_memory() : ZJMS_OK;
    if (err == ZJMS_OK && request != 0) {
        buffer_t *out = peer_send_buffer(peer);
        reply_pack(out, request, 1);
        pack_array(out, 1);
        pack_map(out, count);
        buffer_append(out, pairs.data, pairs.size);
    }
    buffer_free(&pairs);
    return err;
}

static void answer_peer_list(dispatcher_t *self, peer_t *peer, uint64_t request)
{
    if (request == 0)
        return;
    buffer_t *out = peer_send_buffer(peer);
    reply_pack(out, request, 1);
    if (self->mesh)
        mesh_pack_peers(self->mesh, self->engine, out);
    else
        pack_array(out, 0);
}

/* The rows are made first, because a reload writes to this peer too. */
static zjms_err_t answer_config(dispatcher_t *self, peer_t *peer, uint64_t request, slice_t action, slice_t arguments)
{
    buffer_t rows = {0};
    zjms_err_t err = ZJMS_OK;
    if (slice_is(action, "config.show"))
        err = reload_pack_settings(self, arguments_text(arguments, "destination"), &rows);
    else if (slice_is(action, "config.reload"))
        err = reload_run(self, &rows);
    else if (self->mesh)
        mesh_pack_differences(self->mesh, &rows);
    else
        pack_array(&rows, 0);
    if (err == ZJMS_OK && rows.failed)
        err = error_no_memory();
    if (err == ZJMS_OK && request != 0) {
        buffer_t *out = peer_send_buffer(peer);
        reply_pack(out, request, 1);
        buffer_append(out, rows.data, rows.size);
    }
    buffer_free(&rows);
    return err;
}

static zjms_err_t reidentify(dispatcher_t *self, peer_t *peer, uint64_t request)
{
    if (self->new_identity.is_pending || self->wants_restart)
        return error_set(ZJMS_EBUSY, "this host is already getting a new identity");
    if (self->mesh && mesh_is_accepted(self->mesh))
        return error_set(ZJMS_ESTATE, "the other hosts accept this host, so it needs no new identity");
    uid128_t host;
    zjms_err_t err = uid_random(&host);
    if (err != ZJMS_OK)
        return err;
    self->new_identity.is_pending = true;
    self->new_identity.client = peer_number(peer);
    self->new_identity.request = request;
    self->new_identity.write_batch =
        engine_put_directory_record(self->engine, slice_of(KEY_IDENTITY), slice_of(uid_text(host).text));
    log_info("this host's id changes from %s to %s; unless another machine still uses the old id, remove that id with "
             "zjms-admin peer retire",
             uid_text(self->host).text, uid_text(host).text);
    return ZJMS_OK;
}

void admin_tick(dispatcher_t *self)
{
    if (!self->new_identity.is_pending || !engine_is_synced(self->engine, self->new_identity.write_batch))
        return;
    self->new_identity.is_pending = false;
    self->wants_restart = true;
    /* Remove the socket now, so that the administrator's next command waits for the restarted dispatcher. */
    home_remove_file(self->home, HOME_DISPATCHER_SOCKET, false);
    peer_t *peer = driver_find_peer(self, self->new_identity.client);
    if (peer && self->new_identity.request != 0) {
        buffer_t *out = peer_send_buffer(peer);
        reply_pack(out, self->new_identity.request, 1);
        pack_array(out, 0);
    }
}

bool admin_handle(dispatcher_t *self, peer_t *peer, const client_t *client, const command_t *command)
{
    scan_t fields = command->fields;
    slice_t action = scan_str(&fields);
    zjms_err_t err = ZJMS_OK;
    if (slice_is(action, "peer.list"))
        answer_peer_list(self, peer, command->request);
    else if (slice_is(action, "peer.reidentify"))
        err = reidentify(self, peer, command->request);
    else if (slice_is(action, "status"))
        err = answer_status(self, peer, command->request);
    else if (slice_is(action, "config.show") || slice_is(action, "config.reload") || slice_is(action, "config.diff"))
        err = answer_config(self, peer, command->request, action, scan_skip(&fields, 1));
    else if (directory_has_action(action))
        err = naming_request_by(self->naming, peer_number(peer), command->request, action, scan_skip(&fields, 1),
                                engine_client_who(client));
    else
        return false;
    if (err != ZJMS_OK && command->request != 0)
        reply_pack_error(peer_send_buffer(peer), command->request, err, zjms_error_detail());
    return true;
}
