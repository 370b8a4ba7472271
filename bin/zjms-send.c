/* zjms-send: turns its operands or its input into messages. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/utf8.h"
#include "client/util/factory.h"
#include "common/factory.h"
#include "common/input.h"
#include "common/interrupt.h"
#include "common/progress.h"
#include "send/sender.h"

enum {
    /* A byte can take six in JSON, as \u0000 does. */
    JSON_GROWTH = 6,
    /* Parse ahead in bulk. Parsing between sends would delay each enough to need its own frame and system call. */
    JSON_LINES_AHEAD = 1024
};

typedef struct {
    send_options_t options;
    zjms_factory_t *factory;
    zjms_directory_t *directory;
    input_t input;
    sender_t sender;
} send_t;

static zjms_err_t check_utf8(slice_t text, size_t start)
{
    zjms_err_t err = input_check_encoding(text);
    if (err != ZJMS_OK || utf8_is_valid(text))
        return err;
    size_t at = start, line = 1;
    uint32_t character;
    for (size_t size; (size = utf8_decode((slice_t){text.data + at, text.size - at}, &character)) > 0; at += size)
        line += character == '\n';
    char place[32] = "";
    if (memchr(text.data, '\n', text.size))
        snprintf(place, sizeof place, ", on line %zu,", line);
    return error_set(ZJMS_EINVAL,
                     "the byte 0x%02x at offset %zu%s is not UTF-8; convert the text, as with iconv -f WINDOWS-1252 "
                     "-t UTF-8, or leave out --text to send bytes",
                     (unsigned char)text.data[at], at, place);
}

/* A byte-order mark belongs to the file, and not to its text. */
static zjms_err_t new_text_message(slice_t record, zjms_message_t **message)
{
    static const char mark[] = "\xef\xbb\xbf";
    size_t start = slice_starts_with(record, mark) ? sizeof mark - 1 : 0;
    zjms_err_t err = check_utf8(record, start);
    return err != ZJMS_OK ? err : draft_new_message((slice_t){record.data + start, record.size - start}, message);
}

/* A blank JSON line gives no message. */
static zjms_err_t make_draft(const send_t *self, slice_t record, draft_t *draft)
{
    *draft = (draft_t){.delivery = DELIVERY_NOTHING_SET};
    if (self->options.text)
        return new_text_message(record, &draft->message);
    if (self->options.file)
        return zjms_message_new_bytes(record.data, record.size, &draft->message);
    if (!self->options.json)
        return draft_new_message(record, &draft->message);
    record = input_skip_blanks(record);
    return record.size > 0 ? draft_from_json(record, self->directory, draft) : ZJMS_OK;
}

static bool may_go_on(const send_t *self)
{
    return !interrupt_signal() && !sender_has_failed(&self->sender);
}

static zjms_err_t send_operands(send_t *self)
{
    char **texts = self->options.texts;
    for (size_t i = 0; texts[i] && may_go_on(self); i++) {
        draft_t draft;
        zjms_err_t err = make_draft(self, slice_of(texts[i]), &draft);
        if (draft.message)
            err = sender_send(&self->sender, &draft);
        zjms_message_destroy(&draft.message);
        if (err != ZJMS_OK)
            return texts[1] ? error_set(err, "message %zu: %s", i + 1, zjms_error_detail()) : err;
    }
    return ZJMS_OK;
}

static zjms_err_t blame_record(const input_t *input, uint64_t number, zjms_err_t err)
{
    if (input->split == INPUT_WHOLE)
        return error_set(err, "%s: %s", input->name, zjms_error_detail());
    return error_set(err, "%s %" PRIu64 ": %s", input->split == INPUT_LINES ? "line" : "record", number,
                     zjms_error_detail());
}

/* Send `record` and some of those that are in memory after it. All that come before a bad one are sent. */
static zjms_err_t send_records(send_t *self, slice_t record)
{
    draft_t drafts[JSON_LINES_AHEAD];
    size_t most = self->options.json ? JSON_LINES_AHEAD : 1;
    uint64_t first = self->input.records;
    size_t count = 0;
    zjms_err_t bad;
    while ((bad = make_draft(self, record, &drafts[count])) == ZJMS_OK && ++count < most &&
           input_next(&self->input, &record))
        continue;
    failure_t refusal;
    if (bad != ZJMS_OK)
        error_save(&refusal, blame_record(&self->input, first + count, bad));

    zjms_err_t err = ZJMS_OK;
    for (size_t i = 0; i < count; i++) {
        if (err == ZJMS_OK && drafts[i].message && may_go_on(self) &&
            (err = sender_send(&self->sender, &drafts[i])) != ZJMS_OK)
            blame_record(&self->input, first + i, err);
        zjms_message_destroy(&drafts[i].message);
        progress_update(self->sender.sent, self->input.bytes);
    }
    return err == ZJMS_OK && bad != ZJMS_OK && may_go_on(self) ? error_restore(&refusal) : err;
}

static zjms_err_t send_input(send_t *self)
{
    input_t *input = &self->input;
    bool prints = self->options.print_ids || self->options.request;
    if (isatty(input->fd) && input->split == INPUT_LINES)
        tool_say("each line that you type is a message; Ctrl-D ends");
    else if (!prints || !isatty(STDOUT_FILENO))
        progress_start("sent", input_size(input));

    while (may_go_on(self)) {
        slice_t record;
        zjms_err_t err = ZJMS_OK;
        if (input_next(input, &record)) {
            err = send_records(self, record);
            if (err != ZJMS_OK)
                return err;
            continue;
        }
        if (input->at_end)
            break;
        if (self->options.print_ids && !input_is_ready(input))
            err = sender_catch_up(&self->sender);
        if (err == ZJMS_OK)
            err = input_fill(input);
        if (err != ZJMS_OK)
            return err == ZJMS_ETOOLARGE ? blame_record(input, input->records + 1, err) : err;
    }
    return ZJMS_OK;
}

static zjms_err_t open_input(send_t *self)
{
    const send_options_t *options = &self->options;
    input_t *input = &self->input;
    /* The library judges each message. This bound only keeps an endless line from taking all the memory. */
    input->max_record_size =
        (factory_settings(self->factory)->max_message_size + 1) * (options->json ? JSON_GROWTH : 1);
    input->split = options->nul_separated ? INPUT_NULS : INPUT_LINES;
    if (options->file)
        input->split = INPUT_WHOLE;
    if (!options->file || strcmp(options->file, "-") == 0)
        return ZJMS_OK;

    input->name = options->file;
    input->fd = open(options->file, O_RDONLY | O_CLOEXEC);
    if (input->fd >= 0)
        return ZJMS_OK;
    error_record(errno, "cannot open %s", options->file);
    return ZJMS_EINVAL;
}

/* The settings bound every step that can block, and the environment overrides the settings. */
static zjms_err_t override_timeouts(const char *timeout)
{
    if (setenv("ZJMS_CONNECT_TIMEOUT", timeout, 1) != 0 || setenv("ZJMS_SEND_TIMEOUT", timeout, 1) != 0 ||
        setenv("ZJMS_CLOSE_TIMEOUT", timeout, 1) != 0)
        return error_no_memory();
    return ZJMS_OK;
}

static exit_status_t run(send_t *self)
{
    zjms_err_t err = self->options.timeout ? override_timeouts(self->options.timeout) : ZJMS_OK;
    if (err == ZJMS_OK)
        err = factory_open(SETTINGS_FOR_CLIENT, &self->factory);
    if (err == ZJMS_OK)
        err = zjms_directory_new_for(self->factory, NULL, &self->directory);
    if (err == ZJMS_OK)
        err = open_input(self);
    if (err != ZJMS_OK)
        return tool_report(err);

    err = sender_open(&self->sender, &self->options, self->factory, self->directory);
    if (err == ZJMS_OK)
        err = *self->options.texts ? send_operands(self) : send_input(self);
    progress_finish(self->sender.sent, self->input.bytes);

    /* An interrupt closes the producer, and a send that this wakes has not failed for a reason of its own. */
    if (interrupt_signal() && (err == ZJMS_OK || err == ZJMS_ECLOSED))
        err = error_set(ZJMS_ECLOSED, "interrupted");
    return sender_close(&self->sender, tool_report(err));
}

int main(int argc, char **argv)
{
    tool_start("zjms-send", send_help);
    send_t self = {.input = {.fd = STDIN_FILENO, .name = "standard input"}};
    send_options_read(&self.options, argc, argv);

    exit_status_t status = run(&self);

    input_free(&self.input);
    zjms_directory_destroy(&self.directory);
    zjms_factory_destroy(&self.factory);
    send_options_free(&self.options);
    return status;
}
