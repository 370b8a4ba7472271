#include "directory/naming.h"

#include "base/name.h"
#include "base/pack.h"
#include "directory/actor.h"
#include "registry/subscription.h"

enum { MOST_UNANSWERED = 1024, LARGEST_ARGUMENTS = 16 * 1024 };

struct naming {
    zactor_t *actor;
    naming_answer_fn *answer;
    void *user;
    buffer_t out;
    unsigned unanswered;
    bool awaits_sync;
    uint64_t awaited_batch;
    bool may_have_notes;
    bool has_started;
    bool has_settled;
};

zjms_err_t naming_new(const home_t *home, catalog_t **catalog_p, naming_answer_fn *answer, void *user,
                      naming_t **self_p)
{
    naming_t *self = *self_p = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    *self = (naming_t){.answer = answer, .user = user, .may_have_notes = true};
    self->actor = zactor_new(directory_actor, &(actor_arguments_t){home, *catalog_p});
    *catalog_p = NULL;
    return ZJMS_OK;
}

void naming_destroy(naming_t **self_p)
{
    naming_t *self = *self_p;
    if (!self)
        return;
    zactor_destroy(&self->actor);
    buffer_free(&self->out);
    free(self);
    *self_p = NULL;
}

static void pack_subscription(buffer_t *out, const announcement_t *announcement)
{
    subscription_record_t subscription = {
        .topic = slice_of(announcement->topic),
        .selector = slice_of(announcement->selector),
        .no_local = announcement->no_local,
        .kind = announcement->kind,
        .name = slice_of(announcement->subscription_name),
        .client_id = slice_of(announcement->client_id),
    };
    subscription_record_pack(out, &subscription);
}

void naming_announce(naming_t *self, const announcement_t *announcement, uint64_t ticket)
{
    slice_t name = slice_of(announcement->name);
    bool is_queue = name_is_queue(name);
    /* A temporary queue's name says where it is, so it needs no claim. */
    bool is_temporary = is_queue && name_is_temporary(name);
    if (is_temporary && ticket == 0)
        return;
    buffer_t value = {0};
    if (announcement->exists && !is_queue)
        pack_subscription(&value, announcement);
    else if (announcement->exists && !is_temporary)
        claim_pack(&value, (claim_t){announcement->declared, announcement->owner});

    pack_uint(&self->out, NOTE_WRITE);
    pack_uint(&self->out, ticket);
    pack_uint(&self->out, is_queue ? ENTRY_CLAIM : ENTRY_SUBSCRIPTION);
    pack_str(&self->out, name);
    if (value.size > 0)
        pack_bin(&self->out, value.data, value.size);
    else
        pack_nil(&self->out);
    self->out.failed |= value.failed;
    buffer_free(&value);
}

zjms_err_t naming_request(naming_t *self, uint64_t client, uint64_t request, slice_t action, slice_t arguments)
{
    if (arguments.size > LARGEST_ARGUMENTS)
        return error_set(ZJMS_ETOOLARGE, "the arguments have %zu bytes; the limit is %d", arguments.size,
                         LARGEST_ARGUMENTS);
    if (self->unanswered >= MOST_UNANSWERED)
        return error_set(ZJMS_ERESOURCE, "the directory has %d changes waiting; try again later", MOST_UNANSWERED);
    self->unanswered++;
    pack_uint(&self->out, NOTE_REQUEST);
    pack_uint(&self->out, client);
    pack_uint(&self->out, request);
    pack_str(&self->out, action);
    pack_bin(&self->out, arguments.data, arguments.size);
    return ZJMS_OK;
}

void naming_start(naming_t *self)
{
    pack_uint(&self->out, NOTE_START);
}

void naming_settle(naming_t *self)
{
    pack_uint(&self->out, NOTE_SETTLE);
}

bool naming_has_started(const naming_t *self)
{
    return self->has_started;
}

bool naming_has_settled(const naming_t *self)
{
    return self->has_settled;
}

int naming_fd(const naming_t *self)
{
    return zsock_fd(self->actor);
}

void naming_signal(naming_t *self)
{
    self->may_have_notes = true;
}

static void store_records(naming_t *self, engine_t *engine, slice_t records)
{
    for (scan_t scan = scan_of(records); scan_more(&scan);) {
        slice_t key = scan_bin(&scan);
        self->awaited_batch =
            engine_put_directory_record(engine, key, scan_nil(&scan) ? (slice_t){0} : scan_bin(&scan));
    }
    self->awaits_sync = true;
}

static void pass_answer_on(naming_t *self, scan_t *note)
{
    uint64_t client = scan_uint(note);
    self->unanswered--;
    self->answer(self->user, client, scan_bin(note));
}

static void take_notes(naming_t *self, engine_t *engine, slice_t frame)
{
    for (scan_t note = scan_of(frame); scan_more(&note);) {
        switch (scan_uint(&note)) {
        case NOTE_STORE:
            store_records(self, engine, scan_bin(&note));
            break;
        case NOTE_WRITTEN:
            engine_announced(engine, scan_uint(&note));
            break;
        case NOTE_ANSWER:
            pass_answer_on(self, &note);
            break;
        case NOTE_STARTED:
            self->has_started = true;
            break;
        case NOTE_SETTLED:
            self->has_settled = true;
            break;
        default:
            scan_fail(&note);
        }
    }
}

void naming_read(naming_t *self, engine_t *engine)
{
    if (!self->may_have_notes)
        return;
    self->may_have_notes = false;
    for (zframe_t *frame; (zsock_events(self->actor) & ZMQ_POLLIN) && (frame = zframe_recv(self->actor));) {
        take_notes(self, engine, (slice_t){(const char *)zframe_data(frame), zframe_size(frame)});
        zframe_destroy(&frame);
    }
}

bool naming_flush(naming_t *self, const engine_t *engine)
{
    if (self->awaits_sync && engine_is_synced(engine, self->awaited_batch)) {
        self->awaits_sync = false;
        pack_uint(&self->out, NOTE_SYNCED);
    }
    if (self->out.size == 0 && !self->out.failed)
        return false;
    notes_send(self->actor, &self->out);
    self->may_have_notes = true;
    return true;
}
