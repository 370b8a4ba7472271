/* Workers use the library as a careful application would: they go on after a fault, and never resend. */
#include "torture/worker.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/name.h"
#include "base/scan.h"
#include "client/api/admin.h"
#include "torture/host.h"
#include "torture/worker_state.h"

enum { LARGEST_BATCH = 200, USUAL_SIZE = 128, LARGE_SIZE = 70000, LARGE_EVERY = 5000 };

void pause_ms(int duration_ms)
{
    nanosleep(&(struct timespec){duration_ms / 1000, duration_ms % 1000 * 1000000L}, NULL);
}

void worker_note(worker_t *self, event_t event)
{
    diary_t *diary = self->diary;
    pthread_mutex_lock(&self->diary_lock);
    while (diary->written - diary->read == DIARY_SIZE)
        pause_ms(1);
    diary->events[diary->written % DIARY_SIZE] = event;
    diary->written++;
    pthread_mutex_unlock(&self->diary_lock);
}

static bool is_expected(zjms_err_t err)
{
    return err == ZJMS_OK || err == ZJMS_EINDOUBT || err == ZJMS_EIO || zjms_err_is_retriable(err);
}

bool worker_check(const worker_t *self, zjms_err_t err, const char *call)
{
    if (is_expected(err))
        return err == ZJMS_OK;
    fprintf(stderr, "%s: %s gave \"%s\": %s\n", self->role->name, call, zjms_strerror(err), zjms_error_detail());
    _exit(1);
}

static size_t fill_body(label_t label, char body[LARGE_SIZE])
{
    size_t size = label.number % LARGE_EVERY == LARGE_EVERY - 1 ? LARGE_SIZE : USUAL_SIZE;
    memcpy(body, &label, sizeof label);
    for (size_t i = sizeof label; i < size; i++)
        body[i] = (char)((uint64_t)label.number * 31 + i);
    return size;
}

bool label_read(const zjms_message_t *message, label_t *label)
{
    const void *data;
    size_t size;
    char expected[LARGE_SIZE];
    if (zjms_message_get_bytes(message, &data, &size) != ZJMS_OK || size < sizeof *label)
        return false;
    memcpy(label, data, sizeof *label);
    return label->stream < STREAMS && fill_body(*label, expected) == size && memcmp(data, expected, size) == 0;
}

static zjms_message_t *make_message(worker_t *self, int64_t number)
{
    char body[LARGE_SIZE];
    size_t size = fill_body((label_t){number, (uint32_t)self->role->stream, self->life}, body);
    zjms_message_t *message;
    PERSIST(self, zjms_message_new_bytes(body, size, &message));
    if (self->role->grouped)
        PERSIST(self, zjms_message_set_property(message, "JMSXGroupID", zjms_string(self->role->name)));
    return message;
}

static void note_span(worker_t *self, event_kind_t kind, int64_t first, int64_t count)
{
    worker_note(self, (event_t){.kind = kind, .stream = (uint8_t)self->role->stream, .first = first, .count = count});
}

static bool note_outcome(worker_t *self, zjms_err_t err, int64_t first, int64_t count)
{
    worker_watch_member(self, err == ZJMS_OK ? first + count : 0);
    if (worker_check(self, err, "a send or commit")) {
        note_span(self, EVENT_CONFIRMED, first, count);
        self->board->confirmed += count;
        return true;
    }
    if (err != ZJMS_EINDOUBT)
        note_span(self, EVENT_REFUSED, first, count);
    return false;
}

static void complete_send(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    label_t label;
    if (!label_read(message, &label))
        abort();
    if (!is_expected(err))
        fprintf(stderr, "an asynchronous send failed: %s\n", detail);
    note_outcome(user, err, label.number, 1);
}

static bool send_one(worker_t *self, bool wait)
{
    int64_t number = self->diary->next_number++;
    zjms_message_t *message = make_message(self, number);
    note_span(self, EVENT_SENDING, number, 1);
    zjms_err_t err = wait ? zjms_producer_send(self->producer, message)
                          : zjms_producer_send_async(self->producer, message, complete_send, self);
    zjms_message_destroy(&message);
    return (!wait && err == ZJMS_OK) || note_outcome(self, err, number, 1);
}

static void roll_back(worker_t *self)
{
    PERSIST(self, zjms_session_rollback(self->session));
}

static bool send_transaction(worker_t *self, int64_t count)
{
    int64_t first = atomic_fetch_add(&self->diary->next_number, count);
    bool sent = true;
    for (int64_t i = 0; i < count && sent; i++) {
        zjms_message_t *message = make_message(self, first + i);
        sent = SUCCEEDS(self, zjms_producer_send(self->producer, message));
        zjms_message_destroy(&message);
    }
    if (!sent || rand_r(&self->seed) % 20 == 0) {
        roll_back(self);
        return false;
    }
    note_span(self, EVENT_COMMITTING, first, count);
    return note_outcome(self, zjms_session_commit(self->session), first, count);
}

static int random_batch(worker_t *self)
{
    return 1 + rand_r(&self->seed) % LARGEST_BATCH;
}

static bool send_some(worker_t *self, bool last)
{
    if (self->role->mode == ZJMS_SESSION_TRANSACTED)
        return send_transaction(self, random_batch(self));
    if (last || self->role->work == WORK_SEND)
        return send_one(self, true);
    for (int left = random_batch(self); left > 0; left--)
        if (!send_one(self, false))
            return false;
    /* Unchecked, it would leave the other senders no share of the allowance. */
    return rand_r(&self->seed) % 2 || zjms_session_flush(self->session, &(uint64_t){0}) == ZJMS_OK;
}

static bool may_send(const worker_t *self)
{
    const board_t *board = self->board;
    return board->confirmed < board->allowance && board->backlogs[self->role->stream] < board->most_backlog;
}

static void run_sender(worker_t *self)
{
    while (!self->board->finishing)
        if (!may_send(self) || !send_some(self, false))
            pause_ms(RETRY_MS);
    while (!send_some(self, true))
        pause_ms(RETRY_MS);
}

zjms_message_t *worker_receive(worker_t *self, int64_t timeout_ms)
{
    zjms_message_t *message = NULL;
    zjms_err_t err = zjms_consumer_receive(self->consumer, timeout_ms, &message);
    if (!worker_check(self, err, "a receive") && err != ZJMS_ETIMEDOUT)
        pause_ms(RETRY_MS);
    return message;
}

_Noreturn static void run_mover(worker_t *self)
{
    for (;;) {
        int count = 0;
        bool sent = true;
        zjms_message_t *message;
        for (int most = random_batch(self);
             sent && count < most && (message = worker_receive(self, count == 0 ? ZJMS_FOREVER : IDLE_MS)); count++) {
            /* The type says on which host it was moved. */
            char via[16];
            snprintf(via, sizeof via, "%u", worker_member(self));
            PERSIST(self, zjms_message_set_type(message, via));
            sent = SUCCEEDS(self, zjms_producer_send(self->producer, message)) &&
                   SUCCEEDS(self, zjms_producer_send(self->second_producer, message));
            zjms_message_destroy(&message);
        }
        if (!sent || rand_r(&self->seed) % 20 == 0)
            roll_back(self);
        else if (count > 0)
            SUCCEEDS(self, zjms_session_commit(self->session));
    }
}

void worker_note_receipt(worker_t *self, zjms_message_t *message)
{
    label_t label;
    bool redelivered;
    const char *via;
    PERSIST(self, zjms_message_get_type(message, &via));
    if (label_read(message, &label) && zjms_message_get_redelivered(message, &redelivered) == ZJMS_OK)
        worker_note(self,
                    (event_t){EVENT_RECEIVED, (uint8_t)label.stream, redelivered,
                              label.life * MOST_HOSTS + (via ? (uint32_t)strtoul(via, NULL, 10) : 0), label.number, 1});
    else
        worker_note(self, (event_t){.kind = EVENT_GARBLED});
}

/* Being called shows that the last call returned, and so that its message was acknowledged. */
static zjms_err_t listen_to(zjms_message_t *message, void *user)
{
    worker_note(user, (event_t){.kind = EVENT_HANDLED});
    worker_note_receipt(user, message);
    return ZJMS_OK;
}

static bool settle_batch(worker_t *self)
{
    bool transacted = self->role->mode == ZJMS_SESSION_TRANSACTED;
    if (rand_r(&self->seed) % 20 != 0)
        return SUCCEEDS(self,
                        transacted ? zjms_session_commit(self->session) : zjms_session_acknowledge(self->session));
    PERSIST(self, transacted ? zjms_session_rollback(self->session) : zjms_session_recover(self->session));
    return false;
}

_Noreturn static void run_reader(worker_t *self)
{
    if (self->role->mode == ZJMS_AUTO_ACKNOWLEDGE) {
        PERSIST(self, zjms_consumer_set_listener(self->consumer, listen_to, self));
        for (;;)
            pause();
    }
    for (;;) {
        int count = 0;
        zjms_message_t *message;
        /* It insists on a whole batch, and never times out, which would rouse a consumer that was forgotten. */
        for (int most = random_batch(self); count < most && (message = worker_receive(self, ZJMS_FOREVER)); count++) {
            worker_note_receipt(self, message);
            zjms_message_destroy(&message);
        }
        if (count > 0)
            worker_note(self, (event_t){.kind = settle_batch(self) ? EVENT_SETTLED : EVENT_UNSETTLED});
    }
}

static bool is_listed_as_busy(scan_t *rows, slice_t name)
{
    bool named = false, busy = false;
    for (uint32_t columns = scan_map(rows); columns > 0; columns--) {
        slice_t column = scan_str(rows);
        scan_t value = scan_of(scan_skip(rows, 1));
        if (slice_is(column, "name"))
            named = slice_equals(name_bare(scan_str(&value)), name);
        else if (slice_is(column, "consumers") || slice_is(column, "in_flight"))
            busy |= scan_uint(&value) > 0;
        else if (slice_is(column, "reachable"))
            busy |= !scan_bool(&value);
    }
    return named && busy;
}

/* Two consumers promise no order between them, so a reader waits until its last life has given all back. */
static bool has_predecessor(worker_t *self)
{
    slice_t from = slice_of(self->role->from);
    bool is_queue = name_is_queue(from);
    buffer_t reply = {0};
    bool busy = !SUCCEEDS(
        self, admin_request(self->connection, is_queue ? "queue.list" : "subscription.list", (slice_t){0}, &reply));
    scan_t rows = scan_of(buffer_slice(&reply));
    for (uint32_t count = scan_array(&rows); count > 0; count--)
        busy |= is_listed_as_busy(&rows, is_queue ? name_bare(from) : slice_of(self->role->name));
    buffer_free(&reply);
    return busy;
}

static void open_consumer(worker_t *self)
{
    zjms_destination_t *from;
    PERSIST(self, zjms_destination_new(self->role->from, &from));
    while (self->role->work == WORK_READ && has_predecessor(self))
        pause_ms(RETRY_MS);
    if (zjms_destination_is_queue(from))
        PERSIST(self, zjms_consumer_new(self->session, from, NULL, &self->consumer));
    else
        PERSIST(self, zjms_consumer_new_durable(self->session, from, self->role->name, NULL, false, &self->consumer));
    zjms_destination_destroy(&from);
}

static zjms_producer_t *open_producer(worker_t *self, const char *name)
{
    if (!name)
        return NULL;
    zjms_destination_t *to;
    zjms_producer_t *producer;
    PERSIST(self, zjms_destination_new(name, &to));
    PERSIST(self, zjms_producer_new(self->session, to, &producer));
    zjms_destination_destroy(&to);
    return producer;
}

static void open_handles(worker_t *self)
{
    zjms_factory_t *factory;
    PERSIST(self, zjms_factory_new(NULL, &factory));
    PERSIST(self, zjms_factory_set_client_id(factory, self->role->name));
    /* A dispatcher may not yet know that the last life's link has ended, and so keep its client id. */
    for (zjms_err_t err; (err = zjms_connection_new(factory, &self->connection)) != ZJMS_OK; pause_ms(RETRY_MS))
        if (err != ZJMS_ECLIENTID || !(self->board->is_network || self->diary->is_network_client))
            worker_check(self, err, "zjms_connection_new");
    self->member = worker_member(self);
    self->unmoved_below = self->diary->next_number;
    zjms_factory_destroy(&factory);
    PERSIST(self, zjms_session_new(self->connection, self->role->mode, &self->session));
    if (self->role->from)
        open_consumer(self);
    self->producer = open_producer(self, self->role->to);
    self->second_producer = open_producer(self, self->role->also_to);
    PERSIST(self, zjms_connection_start(self->connection));
}

void worker_run(board_t *board, int role, int host, uint32_t life, unsigned seed)
{
    worker_t self = {board,
                     &board->diaries[role],
                     &roles[role],
                     host,
                     life,
                     seed,
                     .diary_lock = PTHREAD_MUTEX_INITIALIZER,
                     .member_lock = PTHREAD_MUTEX_INITIALIZER};
    worker_note(&self, (event_t){.kind = EVENT_UNSETTLED});
    open_handles(&self);
    self.diary->ready = true;
    if (self.role->work == WORK_QUOTE)
        quoter_run(&self);
    if (self.role->work == WORK_SUBSCRIBE)
        newcomer_run(&self);
    if (self.role->work == WORK_MOVE)
        run_mover(&self);
    if (self.role->mode == ZJMS_INDIVIDUAL_ACKNOWLEDGE)
        settler_run(&self);
    if (self.role->work == WORK_READ)
        run_reader(&self);
    run_sender(&self);
    /* The last callbacks still look at the connection. */
    zjms_connection_close(self.connection);
    zjms_connection_destroy(&self.connection);
    _exit(0);
}
