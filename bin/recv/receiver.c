#include "recv/receiver.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/numbers.h"
#include "common/interrupt.h"
#include "common/output.h"
#include "common/progress.h"
#include "common/render.h"
#include "common/tool.h"

enum {
    /* A batch shares one write and one synced acknowledgement. It ends early when no message is waiting. */
    BATCH_SIZE = 512 * 1024,
    BATCH_MESSAGES = 16384,
    /* Nothing announces that another consumer has finished the last message, so --drain asks. */
    DRAIN_CHECK_MS = 50
};

typedef struct {
    const recv_options_t *options;
    zjms_session_t *session; /* NULL unless printing what it consumes */
    zjms_consumer_t *consumer;
    zjms_browser_t *browser;
    pool_t *pool; /* NULL unless there is a command */

    buffer_t output;
    uint64_t batched; /* received, but not yet acknowledged */
    uint64_t done;
    uint64_t bytes;
    bool is_finished;
    int64_t idle_since_ms;       /* NEVER while messages come */
    bool has_looked_again;       /* since the idle timeout ran out */
    int64_t owner_away_since_ms; /* NEVER unless the owner was out of reach when last asked in this idle spell */
    uint64_t missed_before_messages;
    uint64_t missed_reported;
    bool is_unknown_gap_reported; /* the one since the last message */
} receiver_t;

static bool runs_for_ever(const recv_options_t *options)
{
    return options->count == NO_COUNT && options->idle_timeout_ms == ZJMS_FOREVER && !options->drain &&
           !options->browse;
}

static zjms_err_t count_acknowledged(receiver_t *self, uint64_t batched, zjms_err_t err)
{
    if (err == ZJMS_OK) {
        self->done += batched;
        progress_update(self->done, self->bytes);
        return ZJMS_OK;
    }
    error_record(0, "%" PRIu64 " finished message%s may be delivered again: %s", batched, batched == 1 ? "" : "s",
                 zjms_error_detail());
    /* A long-running worker waits for the dispatcher to come back, whereas a script gets an error. */
    bool is_away = err == ZJMS_EINDOUBT || err == ZJMS_ENODISPATCHER;
    if (err != ZJMS_EROLLEDBACK && !(is_away && runs_for_ever(self->options) && !interrupt_signal()))
        return err;
    tool_report(err);
    return ZJMS_OK;
}

static zjms_err_t settle(receiver_t *self)
{
    if (self->batched == 0)
        return ZJMS_OK;
    self->bytes += self->output.size;
    zjms_err_t err = output_flush(&self->output);
    if (err != ZJMS_OK)
        return err;
    uint64_t batched = self->batched;
    self->batched = 0;
    return count_acknowledged(self, batched, self->session ? zjms_session_acknowledge(self->session) : ZJMS_OK);
}

static zjms_err_t print(receiver_t *self, zjms_message_t *message)
{
    const recv_options_t *options = self->options;
    zjms_err_t err = options->json ? render_json(message, &self->output) : render_body(message, &self->output);
    if (err != ZJMS_OK)
        return err;
    buffer_append(&self->output, options->separator.data, options->separator.size);
    self->batched++;
    bool is_full = self->output.size >= BATCH_SIZE || self->batched >= BATCH_MESSAGES;
    return is_full || self->done + self->batched == options->count ? settle(self) : ZJMS_OK;
}

static bool may_start_job(const receiver_t *self)
{
    return self->done + pool_busy(self->pool) < self->options->count;
}

/* Waits that long, or until a message or a job may be ready, a stop is requested or the reader of stdout closes it. */
static zjms_err_t wait_for_news(const receiver_t *self, int64_t timeout_ms)
{
    struct pollfd waits[2 + POOL_MOST_WAITS] = {
        {.fd = STDOUT_FILENO}, {.fd = interrupt_fd(), .events = POLLIN}, {.fd = -1, .events = POLLIN}};
    size_t count = self->pool ? 2 + pool_list_waits(self->pool, may_start_job(self), waits + 2) : 3;
    zjms_err_t err = self->pool || timeout_ms == 0 ? ZJMS_OK : zjms_consumer_fd(self->consumer, &waits[2].fd);
    if (err != ZJMS_OK || poll(waits, count, (int)MIN(timeout_ms, INT_MAX)) <= 0 || !waits[0].revents)
        return err;
    error_record(EPIPE, "cannot write the output");
    return ZJMS_EIO;
}

static zjms_err_t check_reader(const receiver_t *self)
{
    return wait_for_news(self, 0);
}

static void report_gap(receiver_t *self, uint64_t missed_so_far)
{
    if (missed_so_far <= self->missed_reported)
        return;
    progress_hide();
    fprintf(stderr, "missed %" PRIu64 "\n", missed_so_far - self->missed_reported);
    self->missed_reported = missed_so_far;
}

static void report_unknown_gap(receiver_t *self)
{
    if (self->is_unknown_gap_reported)
        return;
    progress_hide();
    fputs("missed an unknown number of messages: a publisher ended without closing, a link broke, or a host learnt "
          "late of this subscription\n",
          stderr);
    self->is_unknown_gap_reported = true;
}

static void report_trailing_gap(receiver_t *self)
{
    report_gap(self, zjms_consumer_missed(self->consumer));
    if (zjms_consumer_missed_unknown(self->consumer))
        report_unknown_gap(self);
}

/* What came before the gap is written first, so that a terminal shows the gap at its place. */
static zjms_err_t report_gap_before(receiver_t *self, const zjms_message_t *message)
{
    bool is_unknown = zjms_message_missed_unknown(message);
    zjms_err_t err = ZJMS_OK;
    if (zjms_message_missed(message) > 0 || is_unknown) {
        self->bytes += self->output.size;
        err = output_flush(&self->output);
        self->missed_before_messages += zjms_message_missed(message);
        report_gap(self, self->missed_before_messages);
    }
    if (is_unknown)
        report_unknown_gap(self);
    self->is_unknown_gap_reported = false;
    return err;
}

/* The owner is out of reach for a moment whenever either dispatcher restarts or the queue moves. */
static zjms_err_t ask_drained(receiver_t *self, bool *drained_p)
{
    zjms_err_t err = zjms_consumer_get_drained(self->consumer, drained_p);
    if (err != ZJMS_EUNREACHABLE) {
        self->owner_away_since_ms = NEVER;
        return err;
    }
    int64_t now_ms = clock_boot_ms();
    self->owner_away_since_ms = MIN(self->owner_away_since_ms, now_ms);
    return now_ms < time_after(self->owner_away_since_ms, self->options->connect_timeout_ms) ? ZJMS_OK : err;
}

static zjms_err_t time_out(receiver_t *self)
{
    /* Receiving nothing does not mean that the queue is idle if the dispatcher is down. */
    bool is_drained;
    zjms_err_t err = ask_drained(self, &is_drained);
    if (err != ZJMS_OK && err != ZJMS_EUNSUPPORTED)
        return err;
    if (self->owner_away_since_ms != NEVER)
        return wait_for_news(self, DRAIN_CHECK_MS);
    /* A poll gives up on a slow dispatcher. It has now answered, and may have a message after all. */
    if (err == ZJMS_OK && !is_drained && !self->has_looked_again) {
        self->has_looked_again = true;
        return ZJMS_OK;
    }
    self->is_finished = true;
    if (self->options->count == NO_COUNT)
        return ZJMS_OK;
    return error_set(ZJMS_ETIMEDOUT, "timed out after %" PRIu64 " of %" PRIu64 " messages", self->done,
                     self->options->count);
}

static zjms_err_t idle(receiver_t *self)
{
    const recv_options_t *options = self->options;
    report_trailing_gap(self);
    if (self->idle_since_ms == NEVER)
        self->owner_away_since_ms = NEVER;
    zjms_err_t err = options->drain ? ask_drained(self, &self->is_finished) : ZJMS_OK;
    if (err != ZJMS_OK || self->is_finished)
        return err;

    int64_t now_ms = clock_boot_ms();
    if (self->idle_since_ms == NEVER) {
        self->idle_since_ms = now_ms;
        self->has_looked_again = false;
    }
    int64_t left_ms = time_after(self->idle_since_ms, options->idle_timeout_ms) - now_ms;
    if (left_ms <= 0)
        return time_out(self);

    return wait_for_news(self, options->drain ? MIN(left_ms, DRAIN_CHECK_MS) : left_ms);
}

static zjms_err_t consume_next(receiver_t *self)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_consumer_receive(self->consumer, ZJMS_NO_WAIT, &message);
    if (err == ZJMS_ETIMEDOUT)
        return self->batched > 0 ? settle(self) : idle(self);
    if (err != ZJMS_OK)
        return err;

    self->idle_since_ms = NEVER;
    err = report_gap_before(self, message);
    if (err == ZJMS_OK)
        err = print(self, message);
    zjms_message_destroy(&message);
    return err;
}

static zjms_err_t on_acknowledged(void *user, zjms_err_t err)
{
    return count_acknowledged(user, 1, err);
}

static zjms_err_t work_next(receiver_t *self)
{
    zjms_err_t err = pool_advance(self->pool, (pool_observer_t){on_acknowledged, self});
    if (err != ZJMS_OK || self->done == self->options->count || interrupt_signal())
        return err;
    /* With no reader every command would fail, and the whole queue would end up as dead letters. */
    err = check_reader(self);
    zjms_message_t *message = NULL;
    if (err == ZJMS_OK && may_start_job(self))
        err = pool_receive(self->pool, &message);
    if (err != ZJMS_OK)
        return err;
    if (!message && pool_busy(self->pool) == 0)
        return idle(self);
    if (!message) {
        if (may_start_job(self) && pool_busy(self->pool) < self->options->jobs)
            report_trailing_gap(self);
        return wait_for_news(self, time_left_ms(pool_deadline_ms(self->pool)));
    }

    self->idle_since_ms = NEVER;
    report_gap_before(self, message);
    return pool_start(self->pool, message);
}

/* Let the running commands finish, and settle their messages. The first failure stands, unless a later is in doubt. */
static zjms_err_t finish_jobs(receiver_t *self, zjms_err_t err)
{
    failure_t failure;
    error_save(&failure, err);
    while (pool_busy(self->pool) > 0) {
        struct pollfd waits[POOL_MOST_WAITS];
        int64_t left_ms = time_left_ms(pool_deadline_ms(self->pool));
        poll(waits, pool_list_waits(self->pool, false, waits), (int)MIN(left_ms, INT_MAX));
        err = pool_advance(self->pool, (pool_observer_t){on_acknowledged, self});
        if (err != ZJMS_OK && (failure.code == ZJMS_OK || err == ZJMS_EINDOUBT))
            error_save(&failure, err);
    }
    return error_restore(&failure);
}

static zjms_err_t browse_next(receiver_t *self)
{
    zjms_message_t *message;
    zjms_err_t err = zjms_browser_next(self->browser, &message);
    self->is_finished = err == ZJMS_EEOF;
    if (err == ZJMS_OK)
        err = print(self, message);
    zjms_message_destroy(&message);
    return self->is_finished ? ZJMS_OK : err;
}

static zjms_err_t run(receiver_t *self, zjms_err_t (*take_next)(receiver_t *self))
{
    const recv_options_t *options = self->options;
    /* A command's own output would tear the line. */
    if (!isatty(STDOUT_FILENO) && !options->command)
        progress_start(options->browse ? "listed" : "received", 0);

    zjms_err_t err = check_reader(self);
    while (err == ZJMS_OK && !self->is_finished && self->done < options->count && !interrupt_signal())
        err = take_next(self);
    if (self->pool)
        err = finish_jobs(self, err);
    else if (err == ZJMS_OK)
        err = settle(self);
    if (interrupt_signal())
        report_trailing_gap(self);
    progress_finish(self->done, self->bytes);
    buffer_free(&self->output);

    bool has_goal = options->count != NO_COUNT || options->drain || options->browse;
    if (err == ZJMS_OK && has_goal && !self->is_finished && self->done < options->count)
        return error_set(ZJMS_ECLOSED, "interrupted after %" PRIu64 " messages", self->done);
    return err;
}

zjms_err_t receiver_print(const recv_options_t *options, zjms_session_t *session, zjms_consumer_t *consumer)
{
    receiver_t self = {.options = options, .session = session, .consumer = consumer, .idle_since_ms = NEVER};
    return run(&self, consume_next);
}

zjms_err_t receiver_work(const recv_options_t *options, zjms_consumer_t *consumer, pool_t *pool)
{
    receiver_t self = {.options = options, .consumer = consumer, .pool = pool, .idle_since_ms = NEVER};
    return run(&self, work_next);
}

zjms_err_t receiver_browse(const recv_options_t *options, zjms_browser_t *browser)
{
    receiver_t self = {.options = options, .browser = browser};
    return run(&self, browse_next);
}
