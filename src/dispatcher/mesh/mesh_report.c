/* Reports the state of the other hosts, for the peer.list and status commands. */
#include "dispatcher/mesh/mesh_state.h"

#include "base/pack.h"

typedef struct {
    const char *host;
    const char *host_id;
    const char *address;
    const char *state;
    bool is_reachable;
    const char *problem;
    const mesh_member_t *member; /* NULL for an address where no host has been found */
} peer_row_t;

typedef void row_visit_fn(void *user, const peer_row_t *row);

static const char *problem_text(const problem_t *problem)
{
    return problem->text[0] ? problem->text : "still connecting";
}

static const char *address_of(const mesh_t *self, const mesh_member_t *member)
{
    if (member->address[0])
        return member->address;
    LIST_EACH (dial_address_t, dial_address, &self->dial_addresses, link)
        if (dial_address->member == member)
            return dial_address->endpoint;
    return NULL;
}

/* Visits the members, the hosts that have tried to join, and the dial addresses where no host has been found. */
static void each_row(const mesh_t *self, row_visit_fn *visit, void *user)
{
    LIST_EACH (mesh_member_t, member, &self->members, link) {
        bool is_up = member->active_link != NULL;
        if (member->is_gone || !(member->is_in_directory || is_up || member->problem.text[0]))
            continue;
        uid_text_t id = uid_text(member->id);
        const char *state = !is_up ? "down" : member->is_leaving ? "retiring" : "up";
        visit(user, &(peer_row_t){member->label, id.text, address_of(self, member), state, is_up,
                                  is_up ? NULL : problem_text(&member->problem), member});
    }
    LIST_EACH (dial_address_t, dial_address, &self->dial_addresses, link)
        if (!dial_address->member && !dial_address->is_own && !standbys_wait_at(self, dial_address->endpoint))
            visit(user, &(peer_row_t){NULL, NULL, dial_address->endpoint, "down", false,
                                      problem_text(&dial_address->problem), NULL});
}

static void pack_pair(buffer_t *out, const char *name, const char *text)
{
    pack_text(out, name);
    pack_text(out, text);
}

static void pack_number(buffer_t *out, const char *name, bool is_known, uint64_t number)
{
    pack_text(out, name);
    if (is_known)
        pack_uint(out, number);
    else
        pack_nil(out);
}

typedef struct {
    const mesh_t *mesh;
    engine_t *engine;
    buffer_t *out;
} peer_list_t;

static void pack_row(void *user, const peer_row_t *row)
{
    const peer_list_t *list = user;
    buffer_t *out = list->out;
    const mesh_member_t *member = row->member;
    bool was_heard = member && member->heard_ms != 0;
    host_backlog_t backlog = member ? engine_backlog_for(list->engine, member->id) : (host_backlog_t){0};
    const standbys_t *standbys = row->is_reachable && member->standbys.is_known ? &member->standbys : NULL;
    pack_map(out, 13);
    pack_pair(out, "host", row->host);
    pack_pair(out, "host_id", row->host_id);
    pack_pair(out, "address", row->address);
    pack_pair(out, "state", row->state);
    pack_text(out, "reachable");
    pack_bool(out, row->is_reachable);
    pack_pair(out, "version", was_heard && member->version[0] ? member->version : NULL);
    pack_number(out, "last_contact_ms", was_heard, was_heard ? (uint64_t)(list->mesh->now_ms - member->heard_ms) : 0);
    pack_number(out, "backlog", member != NULL, backlog.messages);
    pack_number(out, "backlog_bytes", member != NULL, backlog.bytes);
    pack_pair(out, "role", standbys ? "active" : NULL);
    pack_pair(out, "standbys", standbys && standbys->names[0] ? standbys->names : NULL);
    pack_text(out, "synchronous_standby");
    if (standbys)
        pack_bool(out, standbys->has_synchronous_database);
    else
        pack_nil(out);
    pack_pair(out, "problem", row->problem);
}

typedef struct {
    size_t count;
    size_t reachable;
    buffer_t cut_off;
} summary_t;

static void summarise(void *user, const peer_row_t *row)
{
    summary_t *summary = user;
    summary->count++;
    summary->reachable += row->is_reachable;
    if (!row->is_reachable)
        buffer_printf(&summary->cut_off, "%s%s", summary->cut_off.size > 0 ? ", " : "",
                      row->host ? row->host : row->address);
}

void mesh_pack_peers(const mesh_t *self, engine_t *engine, buffer_t *out)
{
    summary_t summary = {0};
    each_row(self, summarise, &summary);
    pack_array(out, summary.count);
    each_row(self, pack_row, &(peer_list_t){self, engine, out});
    buffer_free(&summary.cut_off);
}

uint32_t mesh_pack_status(const mesh_t *self, buffer_t *out)
{
    summary_t summary = {0};
    each_row(self, summarise, &summary);
    pack_pair(out, "address", self->settings->advertise);
    pack_pair(out, "membership", self->is_gone ? "retired" : self->is_leaving ? "retiring" : "member");
    pack_text(out, "peers_reachable");
    pack_uint(out, summary.reachable);
    pack_pair(out, "cut_off", summary.cut_off.data);
    buffer_free(&summary.cut_off);
    pack_number(out, "settings_that_differ", true, mesh_difference_count(self));
    return 5;
}
