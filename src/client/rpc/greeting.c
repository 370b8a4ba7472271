#include "client/rpc/greeting.h"

#include "base/numbers.h"
#include "base/pack.h"
#include "client/rpc/scope.h"

enum { HEARTBEATS_PER_TIMEOUT = 4 };

/* What the reply to HELLO says. */
typedef struct {
    uid128_t host;
    uid128_t incarnation;
    uint64_t max_message_size;
    scan_t stored;
    int64_t remembers_since_ms; /* `stored` is complete for the requests that were written since then */
    /* The rest applies only over the network. */
    bool has_moved;
    int64_t clock_ms;
    int64_t heartbeat_timeout_ms;
} welcome_t;

static bool is_among(scan_t ranges, uint64_t number)
{
    for (uint32_t left = scan_array(&ranges); left > 0; left--) {
        uint32_t unknown_fields = scan_fields(&ranges, 2);
        uint64_t from = scan_uint(&ranges);
        uint64_t to = scan_uint(&ranges);
        scan_skip(&ranges, unknown_fields);
        if (from <= number && number < to)
            return true;
    }
    return false;
}

static void resume_request(request_t *request, const welcome_t *welcome)
{
    bool was_written = request->on_loss == ON_LOSS_RESOLVE && request->attempts > 0;
    if (was_written && is_among(welcome->stored, request->number))
        request_answer(request, ZJMS_OK, (slice_t){0});
    else if (was_written && welcome->has_moved)
        request_fail(request, ZJMS_EINDOUBT,
                     "the link broke and the connection moved to another host, so it is unknown whether the first "
                     "one stored this");
    else if (was_written && request->written_ms < welcome->remembers_since_ms)
        request_fail(request, ZJMS_EINDOUBT,
                     "the link was down for so long that the dispatcher may have forgotten whether it stored this");
    else if (request->verb == VERB_COMMIT)
        request_fail(request, ZJMS_EROLLEDBACK, "the link to the dispatcher ended before it stored the commit");
    else if (request_write(request) != ZJMS_OK)
        request_fail(request, ZJMS_EINDOUBT, "memory ran out while resending to a restarted dispatcher");
}

static void move_requests(list_t *from, list_t *to)
{
    LIST_EACH (request_t, request, from, link)
        list_append(to, &request->link);
}

static void resume(rpc_channel_t *self, const welcome_t *welcome)
{
    /*
     * The owner sends first, to restore the queues and consumers that the earlier requests may name. Those requests are
     * set aside meanwhile, then put back at the front of the list and resent.
     */
    list_t earlier;
    list_init(&earlier);
    move_requests(&self->requests, &earlier);
    self->handlers->on_resume(self->user);
    move_requests(&self->requests, &earlier);
    move_requests(&earlier, &self->requests);
    LIST_EACH (request_t, request, &self->requests, link) {
        if (request->number < self->hello.number || request->attempts == 0)
            resume_request(request, welcome);
    }
}

static void send_heartbeat(void *user)
{
    rpc_channel_t *self = user;
    int64_t now_ms = clock_boot_ms();
    pack_int(rpc_command(self, VERB_PING, 1), now_ms);
    frame_writer_flush(self->writer);
    reactor_start_timer(self->scope->reactor, &self->heartbeat, now_ms + self->heartbeat_period_ms);
}

void greeting_read_clock(rpc_channel_t *rpc, scan_t *fields)
{
    int64_t clock_ms = (int64_t)scan_uint_up_to(fields, NEVER / 4);
    if (!fields->failed)
        clock_gauge_read(&rpc->clock, clock_ms, clock_boot_ms());
}

void greeting_give_up(rpc_channel_t *rpc, zjms_err_t err)
{
    error_save(&rpc->refusal, err);
    /* Before it was first ready, a caller is waiting and gets the error. */
    if (rpc->was_ready && !rpc->handlers->on_failure(rpc->user, err))
        uplink_drop(rpc->uplink, err);
}

/* A busy dispatcher may be tried again, but asking again cannot mend the others. */
static void take_refusal(rpc_channel_t *self)
{
    if (self->hello.is_lost || !self->scope->user)
        return;
    failure_t own;
    error_save(&own, ZJMS_EIO);
    zjms_err_t err = request_error(&self->hello);
    self->hello.err = ZJMS_OK;
    if (err == ZJMS_ERESOURCE || err == ZJMS_EBUSY || err == ZJMS_ENOMEM)
        uplink_drop(self->uplink, err);
    else
        greeting_give_up(self, err);
    error_restore(&own);
}

static bool read_welcome(rpc_channel_t *self, scan_t *results, welcome_t *welcome)
{
    *welcome = (welcome_t){.remembers_since_ms = INT64_MIN};
    scan_skip(results, 1);
    welcome->host = scan_uid(results);
    welcome->incarnation = scan_uid(results);
    welcome->max_message_size = scan_uint(results);
    welcome->stored = scan_of(scan_skip(results, 1));
    if (scope_is_network(self->scope)) {
        welcome->has_moved = self->was_ready && !uid_equals(welcome->host, self->host);
        welcome->clock_ms = (int64_t)scan_uint_up_to(results, NEVER / 4);
        welcome->heartbeat_timeout_ms = (int64_t)scan_uint_up_to(results, NEVER / 4);
    }
    /* A host with standbys cannot tell whether a local client is alive either. */
    if (scope_is_network(self->scope) || scan_more(results))
        welcome->remembers_since_ms = clock_boot_ms() - (int64_t)scan_uint_up_to(results, NEVER / 4);
    return !results->failed;
}

/* A connection that would lose something by moving waits for its own host, which may be restarting. */
static bool must_stay(const rpc_channel_t *self)
{
    bool would_lose = self->scope->temporary_count > 0 || rpc_oldest_request(self) != self->next_number;
    return self->is_pinned || (would_lose && clock_boot_ms() < self->lost_ms + RPC_RESTART_MS);
}

static void accept_welcome(rpc_channel_t *self, const welcome_t *welcome)
{
    self->max_message_size = welcome->max_message_size;
    self->incarnation = welcome->incarnation;
    self->is_ready = self->was_ready = true;
    if (!uid_equals(self->host, welcome->host))
        self->host = welcome->host; /* XA reads it without the mutex, once it can no longer change */
    reactor_stop_timer(&self->outage);
    uplink_note_accepted(self->uplink, welcome->heartbeat_timeout_ms);
    if (scope_is_network(self->scope)) {
        self->clock = (clock_gauge_t){0};
        clock_gauge_read(&self->clock, welcome->clock_ms, clock_boot_ms());
        self->heartbeat = (reactor_timer_t){.fire = send_heartbeat, .user = self};
        self->heartbeat_period_ms = MAX(welcome->heartbeat_timeout_ms / HEARTBEATS_PER_TIMEOUT, 1);
        /* The first goes at once, because the readings of the clocks in a HELLO and its reply may have been held up. */
        send_heartbeat(self);
    }
    resume(self, welcome);
}

static void on_hello_reply(request_t *hello)
{
    rpc_channel_t *self = hello->rpc;
    welcome_t welcome = {0};
    if (hello->err == ZJMS_OK && !read_welcome(self, &hello->results, &welcome)) {
        hello->err = ZJMS_EPROTOCOL;
        hello->detail = slice_of("the dispatcher's reply to HELLO is malformed");
    }
    if (hello->err == ZJMS_OK && welcome.has_moved && must_stay(self)) {
        hello->err = ZJMS_EBUSY;
        hello->detail = slice_of(self->is_pinned ? "it is another host, and XA work cannot move"
                                                 : "it is another host, and the first may yet come back");
    }
    if (hello->err == ZJMS_OK)
        accept_welcome(self, &welcome);
    else
        take_refusal(self);
    self->handlers->on_change(self->user);
}

static void send_greeting(rpc_channel_t *self, void (*on_answer)(request_t *hello))
{
    self->hello.on_answer = on_answer;
    if (request_send(&self->hello) != ZJMS_OK)
        request_fail(&self->hello, ZJMS_ENOMEM, "memory ran out while connecting to the dispatcher");
}

static void say_hello(rpc_channel_t *self)
{
    const scope_t *scope = self->scope;
    request_end(&self->hello);
    buffer_t *out = request_begin(&self->hello, self, VERB_HELLO, scope->user ? 5 : 3, ON_LOSS_FAIL);
    pack_uint(out, WIRE_VERSION);
    pack_uid(out, scope->id);
    pack_text(out, scope->client_id);
    if (scope->user) {
        pack_uid(out, scope->secret);
        pack_int(out, clock_boot_ms());
    }
    send_greeting(self, on_hello_reply);
}

static void on_login_reply(request_t *login)
{
    rpc_channel_t *self = login->rpc;
    if (login->err == ZJMS_OK) {
        say_hello(self);
        return;
    }
    take_refusal(self);
    self->handlers->on_change(self->user);
}

void greeting_begin(rpc_channel_t *rpc)
{
    const scope_t *scope = rpc->scope;
    if (!scope->user) {
        say_hello(rpc);
        return;
    }
    request_end(&rpc->hello);
    buffer_t *out = request_begin(&rpc->hello, rpc, VERB_LOGIN, 2, ON_LOSS_FAIL);
    pack_text(out, scope->user);
    pack_text(out, scope->password);
    send_greeting(rpc, on_login_reply);
}

void greeting_repeat(rpc_channel_t *rpc)
{
    bool is_logged_in = rpc->hello.verb == VERB_HELLO && !rpc->hello.is_lost && uplink_is_up(rpc->uplink);
    if (is_logged_in && (rpc->is_ready || request_is_pending(&rpc->hello)))
        rpc_command(rpc, VERB_BYE, 0);
    rpc->is_ready = rpc->was_ready = false;
    rpc->refusal.code = ZJMS_OK;
    reactor_stop_timer(&rpc->heartbeat);
    if (is_logged_in)
        say_hello(rpc);
}
