/* What hosts tell each other of their standbys. An address where a standby waits is not expected to answer. */
#include "dispatcher/mesh/mesh_state.h"

#include "base/pack.h"
#include "base/utf8.h"
#include "wire/cluster_command.h"

void standbys_send(const mesh_t *mesh, host_link_t *link)
{
    if (!mesh->standbys.is_known)
        return;
    buffer_t *out = peer_send_buffer(link->peer);
    command_pack(out, CLUSTER_STANDBYS, 0, 2);
    pack_text(out, mesh->standbys.names);
    pack_bool(out, mesh->standbys.has_synchronous_database);
}

void standbys_take(mesh_t *mesh, mesh_member_t *member, scan_t *fields)
{
    slice_t names = scan_str(fields);
    standbys_t standbys = {.is_known = true, .has_synchronous_database = scan_bool(fields)};
    snprintf(standbys.names, sizeof standbys.names, "%.*s", SLICE_ARGS(names));
    if (!fields->failed && utf8_is_printable(slice_of(standbys.names)))
        member->standbys = standbys;
    mesh_tick_by(mesh, mesh->now_ms);
}

void mesh_set_standbys(mesh_t *self, const char *names, bool has_synchronous_database)
{
    self->standbys = (standbys_t){.is_known = true, .has_synchronous_database = has_synchronous_database};
    snprintf(self->standbys.names, sizeof self->standbys.names, "%s", names);
    LIST_EACH (mesh_member_t, member, &self->members, link)
        if (member->active_link)
            standbys_send(self, member->active_link);
    mesh_tick_by(self, self->now_ms);
}

static bool has_name(const standbys_t *self, const char *name)
{
    size_t size = strlen(name);
    for (const char *at = self->names; (at = strstr(at, name)); at++)
        if ((at == self->names || at[-1] == ' ') && (at[size] == '\0' || at[size] == ','))
            return true;
    return false;
}

bool standbys_wait_at(const mesh_t *mesh, const char *endpoint)
{
    LIST_EACH (mesh_member_t, member, &mesh->members, link)
        if (member->active_link && has_name(&member->standbys, endpoint))
            return true;
    return has_name(&mesh->standbys, endpoint);
}
