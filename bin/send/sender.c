#include "send/sender.h"

#include <inttypes.h>

#include "common/absence.h"
#include "common/foreign_name.h"
#include "common/interrupt.h"
#include "common/output.h"
#include "message/encoded_message.h"

/* How many ids may wait to be printed, which bounds their memory. */
enum { MAX_UNPRINTED_IDS = 16384 };

static const delivery_t default_delivery = {.priority = PRIORITY_DEFAULT, .mode = ZJMS_PERSISTENT};

static zjms_err_t copy_overrides(zjms_message_t *overrides, zjms_producer_t *producer)
{
    const char *text;
    zjms_err_t err = zjms_message_get_type(overrides, &text);
    if (err == ZJMS_OK && text)
        err = zjms_producer_set_type(producer, text);
    if (err == ZJMS_OK)
        err = zjms_message_get_correlation_id(overrides, &text);
    if (err == ZJMS_OK && text)
        err = zjms_producer_set_correlation_id(producer, text);
    for (size_t i = 0; err == ZJMS_OK && i < zjms_message_property_count(overrides); i++) {
        zjms_value_t value;
        err = zjms_message_get_property_at(overrides, i, &text, &value);
        if (err == ZJMS_OK)
            err = zjms_producer_set_property(producer, text, value);
    }
    return err;
}

static zjms_err_t open_producer(sender_t *self, const zjms_destination_t *destination)
{
    zjms_session_t *session = zjms_context_session(self->context);
    if (!self->options->request)
        return zjms_producer_new(session, destination, &self->producer);
    zjms_err_t err = requester_new(self->options, session, destination, &self->requester);
    if (err != ZJMS_OK)
        return err;
    self->producer = requester_producer(self->requester);
    return zjms_context_start(self->context);
}

static void wake_blocked_call(void *user)
{
    sender_t *self = user;
    if (self->requester)
        requester_close(self->requester);
    else
        zjms_producer_close(self->producer);
}

zjms_err_t sender_open(sender_t *self, const send_options_t *options, const zjms_factory_t *factory,
                       zjms_directory_t *directory)
{
    *self = (sender_t){.options = options, .delivery = default_delivery, .mutex = PTHREAD_MUTEX_INITIALIZER};
    zjms_destination_t *destination = NULL;
    zjms_destination_t *reply_to = NULL;
    zjms_session_mode_t mode = options->transaction ? ZJMS_SESSION_TRANSACTED : ZJMS_AUTO_ACKNOWLEDGE;

    zjms_err_t err = zjms_directory_lookup_destination(directory, options->destination, &destination);
    if (err == ZJMS_OK && options->reply_to)
        err = zjms_directory_lookup_destination(directory, options->reply_to, &reply_to);
    if (err == ZJMS_OK && reply_to)
        err = foreign_name_check(reply_to);
    if (err == ZJMS_OK)
        err = zjms_context_new(factory, mode, &self->context);
    if (err == ZJMS_OK && zjms_destination_is_queue(destination))
        absence_mention(factory);
    if (err == ZJMS_OK)
        err = open_producer(self, destination);
    if (err == ZJMS_OK)
        err = copy_overrides(options->overrides, self->producer);
    if (err == ZJMS_OK && reply_to)
        err = zjms_producer_set_reply_to(self->producer, reply_to);
    /* Until now there was nothing to lose, and Ctrl-C simply ended the process. */
    if (err == ZJMS_OK)
        err = interrupt_catch();
    if (err == ZJMS_OK)
        err = interrupt_watch(wake_blocked_call, self);
    zjms_destination_destroy(&destination);
    zjms_destination_destroy(&reply_to);
    return err;
}

static void on_completion(zjms_message_t *message, zjms_err_t err, const char *detail, void *user)
{
    sender_t *self = user;
    if (err == ZJMS_OK && !self->options->print_ids)
        return;

    pthread_mutex_lock(&self->mutex);
    const char *id;
    if (err != ZJMS_OK && (!self->has_failed || err == ZJMS_EINDOUBT)) {
        error_save(&self->failure, error_set(err, "%s", detail));
        self->has_failed = true;
    } else if (err == ZJMS_OK && zjms_message_get_id(message, &id) == ZJMS_OK) {
        buffer_printf(&self->ids, "%s\n", id);
    } else if (err == ZJMS_OK) {
        self->ids.failed = true;
    }
    pthread_mutex_unlock(&self->mutex);
}

bool sender_has_failed(const sender_t *self)
{
    return self->has_failed || (self->requester && requester_has_failed(self->requester));
}

static zjms_err_t request(sender_t *self, zjms_message_t *message)
{
    bool was_sent;
    zjms_err_t err = requester_send(self->requester, message, &was_sent);
    self->sent += was_sent;
    self->accepted += was_sent;
    return err;
}

zjms_err_t sender_send(sender_t *self, const draft_t *draft)
{
    const send_options_t *options = self->options;
    delivery_t delivery = delivery_merge(options->delivery, delivery_merge(draft->delivery, default_delivery));
    if (memcmp(&delivery, &self->delivery, sizeof delivery) != 0) {
        zjms_err_t err = delivery_check(delivery);
        if (err == ZJMS_OK)
            err = delivery_apply(delivery, self->producer);
        if (err != ZJMS_OK)
            return err;
        self->delivery = delivery;
    }
    if (self->requester)
        return request(self, draft->message);

    bool plain_send_waits = delivery.mode == ZJMS_PERSISTENT && !options->transaction;
    zjms_err_t err = plain_send_waits || options->print_ids
                         ? zjms_producer_send_async(self->producer, draft->message, on_completion, self)
                         : zjms_producer_send(self->producer, draft->message);
    if (err != ZJMS_OK)
        return err;
    self->sent++;
    return self->sent - self->printed >= MAX_UNPRINTED_IDS ? sender_catch_up(self) : ZJMS_OK;
}

/* A completion does not mean that a non-persistent or uncommitted message is safe, so only `accepted` are printed. */
static zjms_err_t print_accepted_ids(sender_t *self)
{
    pthread_mutex_lock(&self->mutex);
    size_t size = 0;
    for (; self->printed < self->accepted && size < self->ids.size; size++)
        self->printed += self->ids.data[size] == '\n';
    buffer_append(&self->output, self->ids.data, size);
    self->output.failed |= self->ids.failed;
    buffer_clear(&self->ids);
    pthread_mutex_unlock(&self->mutex);
    return output_flush(&self->output);
}

static zjms_err_t confirm(sender_t *self)
{
    return zjms_session_flush(zjms_context_session(self->context), &self->accepted);
}

zjms_err_t sender_catch_up(sender_t *self)
{
    if (!self->options->print_ids || self->options->transaction || self->printed == self->sent)
        return ZJMS_OK;
    zjms_err_t err = confirm(self);
    return err != ZJMS_OK ? err : print_accepted_ids(self);
}

static zjms_err_t commit(sender_t *self)
{
    zjms_err_t err = zjms_context_commit(self->context);
    self->accepted = err == ZJMS_OK ? self->sent : 0;
    return err;
}

/* One cause often fails several steps, so report it only once. */
static exit_status_t report_news(exit_status_t status, zjms_err_t err)
{
    exit_status_t merged = exit_status_merge(status, exit_status_of(err));
    if (merged != status)
        tool_report(err);
    return merged;
}

static void say_how_far_it_got(const sender_t *self, exit_status_t status)
{
    const char *noun = self->accepted == 1 ? "message was" : "messages were";
    if (self->options->transaction && self->accepted == 0 && status == STATUS_IN_DOUBT)
        tool_say("either all %" PRIu64
                 " messages were accepted or none was; check the destination before you send them again",
                 self->sent);
    else if (self->options->transaction && self->accepted == 0)
        tool_say("0 messages were accepted: the transaction was rolled back");
    else if (status == STATUS_IN_DOUBT && self->sent > self->accepted)
        tool_say("%" PRIu64 " %s accepted, and %" PRIu64
                 " more may have been; check the destination before you send those again",
                 self->accepted, noun, self->sent - self->accepted);
    else
        tool_say("%" PRIu64 " %s accepted", self->accepted, noun);
}

exit_status_t sender_close(sender_t *self, exit_status_t status)
{
    if (self->requester) {
        zjms_err_t err = requester_finish(self->requester);
        status = report_news(status, err == ZJMS_ECLOSED && interrupt_signal() ? error_set(err, "interrupted") : err);
    }
    interrupt_unwatch();
    if (self->producer && !self->requester) {
        zjms_err_t err = ZJMS_OK;
        if (!self->options->transaction)
            err = confirm(self);
        else if (status == STATUS_DONE && !self->has_failed)
            err = commit(self);
        status = report_news(status, err);
    }
    /* Closing rolls back a transaction that is still open, and lets every callback finish. */
    if (self->context)
        status = report_news(status, zjms_context_close(self->context));
    if (self->has_failed)
        status = report_news(status, error_restore(&self->failure));
    if (self->options->print_ids)
        status = report_news(status, print_accepted_ids(self));
    if (status != STATUS_DONE && self->producer)
        say_how_far_it_got(self, status);

    if (!self->requester)
        zjms_producer_destroy(&self->producer);
    requester_destroy(&self->requester);
    zjms_context_destroy(&self->context);
    buffer_free(&self->ids);
    buffer_free(&self->output);
    return status;
}
