/* zjms-recv: subscribes as its options say, and hands over to the receiving loop. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "client/util/factory.h"
#include "common/absence.h"
#include "common/factory.h"
#include "common/interrupt.h"
#include "common/subscription.h"
#include "common/tool.h"
#include "recv/guard.h"
#include "recv/process.h"
#include "recv/receiver.h"
#include "selector/selector.h"

typedef struct {
    recv_options_t options;
    zjms_factory_t *factory;
    zjms_context_t *context;
    zjms_destination_t *destination;
    zjms_consumer_t *consumers[MOST_JOBS]; /* one for each job, or only a first */
    zjms_browser_t *browser;
} recv_t;

static void on_exception(zjms_err_t err, const char *detail, void *user)
{
    (void)user;
    /* The receiver prints gaps itself, at their place among the messages. */
    if (err != ZJMS_EGAP)
        tool_say("%s", *detail ? detail : zjms_strerror(err));
}

static zjms_err_t open_context(recv_t *self)
{
    const recv_options_t *options = &self->options;
    zjms_err_t err = factory_open(SETTINGS_FOR_CLIENT, &self->factory);
    if (err == ZJMS_OK)
        self->options.connect_timeout_ms = factory_settings(self->factory)->connect_timeout_ms;
    /* A browser only names the subscription by its client id, which its subscriber may be using. */
    if (err == ZJMS_OK && options->client_id && !options->browse)
        err = zjms_factory_set_client_id(self->factory, options->client_id);
    if (err == ZJMS_OK)
        err = zjms_context_new(self->factory, options->command ? ZJMS_INDIVIDUAL_ACKNOWLEDGE : ZJMS_CLIENT_ACKNOWLEDGE,
                               &self->context);
    if (err == ZJMS_OK)
        err = zjms_connection_set_exception_listener(zjms_context_connection(self->context), on_exception, NULL);
    if (err == ZJMS_OK && options->has_on_slow)
        err = zjms_session_set_on_slow(zjms_context_session(self->context), options->on_slow);
    return err;
}

/* JMS makes the API accept a selector that can never match. Other mistakes are left for the library to report. */
static zjms_err_t check_selector(const char *text)
{
    selector_t *selector = NULL;
    zjms_err_t err =
        selector_compile(slice_of(text), &selector) == ZJMS_OK ? selector_check_delivery_mode(selector) : ZJMS_OK;
    selector_destroy(&selector);
    return err;
}

static zjms_err_t open_browser(recv_t *self, zjms_session_t *session)
{
    const recv_options_t *options = &self->options;
    const char *name = options->durable ? options->durable : options->shared;
    if (!name)
        return zjms_browser_new_with(session, self->destination, options->selector, options->browse_which,
                                     &self->browser);
    return zjms_browser_new_subscription(session, name, options->client_id, options->selector, options->browse_which,
                                         &self->browser);
}

static zjms_err_t subscribe(recv_t *self)
{
    const recv_options_t *options = &self->options;
    zjms_session_t *session = zjms_context_session(self->context);
    const zjms_destination_t *source = self->destination;
    zjms_err_t err = check_selector(options->selector);
    if (err != ZJMS_OK)
        return err;
    if (zjms_destination_is_queue(source) || options->durable || options->shared)
        absence_mention(self->factory);
    if (options->browse)
        return open_browser(self, session);
    if (!options->durable && !options->shared) {
        for (size_t i = 0; err == ZJMS_OK && i < (zjms_destination_is_queue(source) ? options->jobs : 1); i++)
            err = zjms_consumer_new(session, source, options->selector, &self->consumers[i]);
        return err;
    }
    subscription_kind_t kind = options->durable ? SUBSCRIPTION_SHARED_DURABLE : SUBSCRIPTION_SHARED;
    if (!options->shared && zjms_factory_client_id(self->factory))
        kind = SUBSCRIPTION_DURABLE;
    const char *name = options->durable ? options->durable : options->shared;
    for (size_t i = 0; err == ZJMS_OK && i < (kind == SUBSCRIPTION_DURABLE ? 1 : options->jobs); i++)
        err = subscription_open(session, source, criteria_stored(kind, name, options->selector, false),
                                options->replace, &self->consumers[i]);
    return err;
}

static zjms_err_t create_ready_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd >= 0 && close(fd) == 0)
        return ZJMS_OK;
    error_record(errno, "cannot create the ready file %s", path);
    return ZJMS_EINVAL;
}

static zjms_err_t consume(recv_t *self)
{
    zjms_err_t err = zjms_context_start(self->context);
    if (err != ZJMS_OK)
        return err;
    if (!self->options.command)
        return receiver_print(&self->options, zjms_context_session(self->context), self->consumers[0]);
    const job_t job = {.options = &self->options,
                       .context = self->context,
                       .max_reply_size = factory_settings(self->factory)->max_message_size};
    pool_t *pool;
    err = pool_new(&job, self->consumers, &pool);
    if (err == ZJMS_OK)
        err = receiver_work(&self->options, self->consumers[0], pool);
    pool_destroy(&pool);
    return err;
}

static zjms_err_t run(recv_t *self)
{
    const recv_options_t *options = &self->options;
    zjms_err_t err = options->command ? process_prepare() : ZJMS_OK;
    if (err == ZJMS_OK && options->command)
        err = job_check_command(options->command);
    if (err == ZJMS_OK)
        err = open_context(self);
    if (err == ZJMS_OK)
        err = zjms_context_lookup(self->context, options->destination, &self->destination);
    if (err == ZJMS_OK)
        err = recv_options_check(options, self->destination);
    if (err == ZJMS_OK)
        err = subscribe(self);
    /* Until now there was nothing to lose, and Ctrl-C simply ended the process. */
    if (err == ZJMS_OK)
        err = interrupt_catch();
    if (err == ZJMS_OK && options->ready_file)
        err = create_ready_file(options->ready_file);
    if (err != ZJMS_OK || options->subscribe_only)
        return err;
    return options->browse ? receiver_browse(options, self->browser) : consume(self);
}

int main(int argc, char **argv)
{
    tool_start("zjms-recv", recv_help);
    recv_t self = {0};
    recv_options_read(&self.options, argc, argv);

    exit_status_t status = tool_report_as_filter(run(&self));
    if (self.context)
        status = exit_status_merge(status, tool_report(zjms_context_close(self.context)));

    zjms_browser_destroy(&self.browser);
    for (size_t i = 0; i < MOST_JOBS; i++)
        zjms_consumer_destroy(&self.consumers[i]);
    zjms_destination_destroy(&self.destination);
    zjms_context_destroy(&self.context);
    zjms_factory_destroy(&self.factory);
    guard_stop();
    return status;
}
