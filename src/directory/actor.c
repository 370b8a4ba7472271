#include "directory/actor.h"

#include "base/log.h"
#include "base/pack.h"
#include "directory/actions.h"
#include "directory/projection.h"
#include "wire/command.h"

enum { RETRY_MS = 250 };

typedef struct {
    const home_t *home;
    catalog_t *catalog;
    buffer_t out;
    buffer_t next_answers; /* those that wait for the next round */

    /* A round takes changes through the store and into the registry. There is one at a time. */
    buffer_t entries;
    buffer_t answers;
    bool awaits_sync;

    bool registry_is_stale; /* it must be compared with the whole catalog */
    bool is_failing;
} actor_t;

void notes_send(void *pipe, buffer_t *notes)
{
    /* As in the engine, there is no way on without memory. */
    if (notes->failed)
        abort();
    if (notes->size > 0)
        zmq_send(zsock_resolve(pipe), notes->data, notes->size, 0);
    buffer_free(notes);
}

static void take_write(actor_t *self, scan_t *note)
{
    uint64_t ticket = scan_uint(note);
    entry_kind_t kind = (entry_kind_t)scan_uint(note);
    slice_t key = scan_str(note);
    catalog_write(self->catalog, kind, key, scan_nil(note) ? (slice_t){0} : scan_bin(note));
    if (ticket != 0) {
        pack_uint(&self->next_answers, NOTE_WRITTEN);
        pack_uint(&self->next_answers, ticket);
    }
}

static void take_request(actor_t *self, scan_t *note)
{
    uint64_t client = scan_uint(note);
    uint64_t request = scan_uint(note);
    slice_t action = scan_str(note);
    zjms_err_t err = directory_act(self->catalog, action, scan_bin(note));
    buffer_t reply = {0};
    if (request != 0 && err != ZJMS_OK) {
        reply_pack_error(&reply, request, err, zjms_error_detail());
    } else if (request != 0) {
        reply_pack(&reply, request, 1);
        pack_array(&reply, 0);
    }
    pack_uint(&self->next_answers, NOTE_ANSWER);
    pack_uint(&self->next_answers, client);
    pack_bin(&self->next_answers, reply.data, reply.size);
    self->next_answers.failed |= reply.failed;
    buffer_free(&reply);
}

static bool update_registry(actor_t *self)
{
    zjms_err_t err = project_entries(self->home, buffer_slice(&self->entries));
    if (err == ZJMS_OK && self->registry_is_stale)
        err = project_catalog(self->home, self->catalog);
    if (err != ZJMS_OK && !self->is_failing)
        log_error("%s; names and subscriptions cannot change until that works", zjms_error_detail());
    self->is_failing = err != ZJMS_OK;
    self->registry_is_stale &= self->is_failing;
    return !self->is_failing;
}

/* The start does not wait for a registry that cannot be written: consumers must be able to drain a full disk. */
static void take_start(actor_t *self)
{
    catalog_delete_unconfirmed(self->catalog, ENTRY_CLAIM);
    catalog_delete_unconfirmed(self->catalog, ENTRY_SUBSCRIPTION);
    self->registry_is_stale = true;
    update_registry(self);
    pack_uint(&self->out, NOTE_STARTED);
}

static void take_notes(actor_t *self, slice_t frame)
{
    for (scan_t note = scan_of(frame); scan_more(&note);) {
        switch (scan_uint(&note)) {
        case NOTE_WRITE:
            take_write(self, &note);
            break;
        case NOTE_REQUEST:
            take_request(self, &note);
            break;
        case NOTE_START:
            take_start(self);
            break;
        case NOTE_SYNCED:
            self->awaits_sync = false;
            break;
        case NOTE_SETTLE:
            pack_uint(&self->next_answers, NOTE_SETTLED);
            break;
        default:
            scan_fail(&note);
        }
    }
}

static void end_round(actor_t *self)
{
    buffer_append(&self->out, self->answers.data, self->answers.size);
    self->out.failed |= self->answers.failed;
    buffer_free(&self->answers);
    buffer_free(&self->entries);
}

static void advance(actor_t *self)
{
    if (self->awaits_sync || !update_registry(self))
        return;
    end_round(self);

    buffer_t records = {0};
    catalog_take_changes(self->catalog, &records, &self->entries);
    self->answers = self->next_answers;
    self->next_answers = (buffer_t){0};
    self->awaits_sync = records.size > 0;
    if (self->awaits_sync) {
        pack_uint(&self->out, NOTE_STORE);
        pack_bin(&self->out, records.data, records.size);
    } else {
        end_round(self);
    }
    buffer_free(&records);
}

void directory_actor(zsock_t *pipe, void *arguments)
{
    const actor_arguments_t *given = arguments;
    actor_t self = {.home = given->home, .catalog = given->catalog};
    pthread_setname_np(pthread_self(), "zjms-directory");
    zsock_signal(pipe, 0);

    for (bool is_ending = false; !is_ending;) {
        zsock_set_rcvtimeo(pipe, self.is_failing ? RETRY_MS : -1);
        zframe_t *frame = zframe_recv(pipe);
        is_ending = frame && zframe_streq(frame, "$TERM");
        if (frame && !is_ending)
            take_notes(&self, (slice_t){(const char *)zframe_data(frame), zframe_size(frame)});
        zframe_destroy(&frame);
        if (!is_ending)
            advance(&self);
        notes_send(pipe, &self.out);
    }
    buffer_free(&self.next_answers);
    buffer_free(&self.entries);
    buffer_free(&self.answers);
    catalog_destroy(&self.catalog);
}
