/* Decides which addresses to dial, and when. Both hosts dial a missing link, since a firewall may block one of them. */
#include "dispatcher/mesh/mesh_state.h"

#include "base/clock.h"
#include "base/numbers.h"

enum { FIRST_PAUSE_MS = 10, LONGEST_PAUSE_MS = 1000, LOOKUP_TIMEOUT_MS = 2000 };

dial_address_t *dial_address_open(mesh_t *mesh, slice_t address)
{
    LIST_EACH (dial_address_t, dial_address, &mesh->dial_addresses, link)
        if (slice_is(address, dial_address->endpoint))
            return dial_address;
    dial_address_t *self = zmalloc(sizeof *self);
    snprintf(self->endpoint, sizeof self->endpoint, "%.*s", SLICE_ARGS(address));
    list_append(&mesh->dial_addresses, &self->link);
    mesh_tick_by(mesh, mesh->now_ms);
    return self;
}

void dial_address_free(dial_address_t *self)
{
    resolver_free(&self->resolver);
    list_remove(&self->link);
    free(self);
}

/* The pause has jitter, so that two hosts that lost each other at the same moment do not keep dialling in step. */
void dial_address_dial_ended(mesh_t *mesh, dial_address_t *self, bool had_served)
{
    self->dial = NULL;
    /* The address that worked is the one to try first. */
    if (had_served && self->resolver.next > 0)
        self->resolver.next--;
    self->was_tried |= had_served || !resolver_has_more(&self->resolver);
    self->pause_ms = had_served ? FIRST_PAUSE_MS : MIN(MAX(self->pause_ms * 3 / 2, FIRST_PAUSE_MS), LONGEST_PAUSE_MS);
    self->next_dial_ms = mesh->now_ms + self->pause_ms / 2 + clock_ns(CLOCK_MONOTONIC) % (self->pause_ms / 2);
}

static bool is_wanted(const mesh_t *mesh, const dial_address_t *self)
{
    if (self->is_listed || mesh->now_ms < self->hinted_until_ms)
        return true;
    LIST_EACH (mesh_member_t, member, &mesh->members, link)
        if (!member->is_gone && strcmp(member->address, self->endpoint) == 0)
            return true;
    return false;
}

static bool is_served(const mesh_t *mesh, const dial_address_t *self)
{
    return self->is_own || (self->member && self->member->active_link) || standbys_wait_at(mesh, self->endpoint);
}

static void note_problem(mesh_t *mesh, dial_address_t *self, const char *cause)
{
    if (self->member)
        mesh_member_note_problem(mesh, self->member, cause);
    else
        problem_set(mesh, &self->problem, self->endpoint, cause);
}

static void dial_by_name(mesh_t *mesh, dial_address_t *self)
{
    const numeric_endpoint_t *address;
    zjms_err_t err = resolver_next(&self->resolver, self->endpoint, &address);
    if (err == ZJMS_OK) {
        link_dial(mesh, self, address->text);
        return;
    }
    if (err != ZJMS_ETIMEDOUT || mesh->now_ms - self->resolver.started_ms >= LOOKUP_TIMEOUT_MS) {
        note_problem(mesh, self, zjms_error_detail());
        dial_address_dial_ended(mesh, self, false);
    } else {
        self->next_dial_ms = resolver_retry_ms(&self->resolver);
    }
    mesh_tick_by(mesh, self->next_dial_ms);
}

void dial_addresses_tick(mesh_t *mesh)
{
    LIST_EACH (dial_address_t, self, &mesh->dial_addresses, link) {
        if (is_served(mesh, self)) {
            self->was_tried = true;
            self->pause_ms = 0;
        } else if (!self->dial && !is_wanted(mesh, self)) {
            dial_address_free(self);
        } else if (!self->dial && mesh->now_ms >= self->next_dial_ms) {
            if (endpoint_has_name(self->endpoint))
                dial_by_name(mesh, self);
            else
                link_dial(mesh, self, self->endpoint);
        } else if (!self->dial) {
            mesh_tick_by(mesh, self->next_dial_ms);
        }
    }
}

bool mesh_has_found_peers(const mesh_t *self)
{
    LIST_EACH (dial_address_t, dial_address, &self->dial_addresses, link)
        if (dial_address->is_listed && !is_served(self, dial_address))
            return false;
    return true;
}

bool mesh_is_joining(const mesh_t *self)
{
    LIST_EACH (dial_address_t, dial_address, &self->dial_addresses, link)
        if (!dial_address->was_tried && !is_served(self, dial_address))
            return true;
    /* A dial may have been cancelled in favour of a link that is still in its handshake. */
    LIST_EACH (host_link_t, link, &self->links, link)
        if (link->state == LINK_GREETED)
            return true;
    return !self->is_open;
}
