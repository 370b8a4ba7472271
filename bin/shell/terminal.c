/*
 * `mutex` guards the screen. The main thread holds it while libedit runs, except when it waits for a key; another
 * thread that prints then wipes the prompt, and has the main thread draw it again.
 */
#include "shell/terminal.h"

#include <errno.h>
#include <histedit.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <wchar.h>

#include "base/numbers.h"
#include "common/input.h"
#include "common/interrupt.h"
#include "common/output.h"
#include "common/tool.h"

enum { HISTORY_SIZE = 1000, MAX_LINE_SIZE = 1 << 30 };

static struct {
    input_t script;
    EditLine *editor; /* NULL for a script */
    History *history;
    buffer_t history_path;
    completer_t complete;
    void *user;

    pthread_mutex_t mutex;
    buffer_t output;
    failure_t failure; /* the first, of the output */
    bool prints_to_terminal;
    bool prompt_is_shown;
    bool prompt_was_wiped;
    int redraw_fd;
} terminal = {.mutex = PTHREAD_MUTEX_INITIALIZER, .redraw_fd = -1};

static const char *prompt(EditLine *editor)
{
    (void)editor;
    return "zjms> ";
}

/* False when a stop was asked for. */
static bool wait_for_key(void)
{
    struct pollfd waits[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                             {.fd = terminal.redraw_fd, .events = POLLIN},
                             {.fd = interrupt_fd(), .events = POLLIN}};
    while (!waits[0].revents && !interrupt_signal()) {
        terminal.prompt_is_shown = true;
        pthread_mutex_unlock(&terminal.mutex);
        poll(waits, COUNT_OF(waits), -1);
        pthread_mutex_lock(&terminal.mutex);
        terminal.prompt_is_shown = false;

        eventfd_t count;
        if (terminal.prompt_was_wiped && eventfd_read(terminal.redraw_fd, &count) == 0)
            el_set(terminal.editor, EL_REFRESH);
        terminal.prompt_was_wiped = false;
    }
    return !interrupt_signal();
}

static int read_key(EditLine *editor, wchar_t *key)
{
    (void)editor;
    mbstate_t state = {0};
    char byte;
    while (wait_for_key() && read(STDIN_FILENO, &byte, 1) == 1) {
        size_t used = mbrtowc(key, &byte, 1, &state);
        if (used <= 1)
            return 1;
        if (used == (size_t)-1)
            state = (mbstate_t){0};
    }
    return -1;
}

static size_t common_prefix_size(const char *a, const char *b, size_t most)
{
    size_t size = 0;
    while (size < most && a[size] == b[size])
        size++;
    return size;
}

static unsigned char complete_word(EditLine *editor, int key)
{
    (void)key;
    const LineInfo *line = el_line(editor);
    const char *start = line->cursor;
    while (start > line->buffer && start[-1] != ' ' && start[-1] != ',')
        start--;
    size_t typed_size = (size_t)(line->cursor - start);

    buffer_t words = {0};
    buffer_t listing = {0};
    terminal.complete((slice_t){line->buffer, (size_t)(start - line->buffer)}, &words, terminal.user);
    char *first = NULL;
    size_t shared_size = 0;
    size_t matches = 0;
    for (size_t at = 0; !words.failed && at < words.size; at += strlen(words.data + at) + 1) {
        char *word = words.data + at;
        if (strncmp(word, start, typed_size) != 0)
            continue;
        shared_size = first ? common_prefix_size(first, word, shared_size) : strlen(word);
        first = first ? first : word;
        matches++;
        buffer_printf(&listing, "%s  ", word);
    }

    unsigned char result = first ? CC_REFRESH : CC_REFRESH_BEEP;
    if (matches > 1 && shared_size == typed_size) {
        fprintf(stderr, "\n%.*s\n", SLICE_ARGS(buffer_slice(&listing)));
        result = CC_REDISPLAY;
    } else if (first) {
        first[shared_size] = '\0';
        el_insertstr(editor, first + typed_size);
        if (matches == 1)
            el_insertstr(editor, " ");
    }
    buffer_free(&words);
    buffer_free(&listing);
    return result;
}

static zjms_err_t open_editor(void)
{
    /* Messages are UTF-8 whatever the locale, and in the C locale libedit would drop what is not ASCII. */
    if (!setlocale(LC_CTYPE, "") || MB_CUR_MAX == 1)
        setlocale(LC_CTYPE, "C.UTF-8");
    terminal.redraw_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    terminal.history = history_init();
    terminal.editor = el_init("zjms-shell", stdin, stdout, stderr);
    if (terminal.redraw_fd < 0 || !terminal.history || !terminal.editor)
        return error_set(ZJMS_ERESOURCE, "cannot start the line editor");

    HistEvent event;
    history(terminal.history, &event, H_SETSIZE, HISTORY_SIZE);
    history(terminal.history, &event, H_SETUNIQUE, 1);
    const char *home = getenv("HOME");
    if (home)
        buffer_printf(&terminal.history_path, "%s/.zjms_history", home);
    if (terminal.history_path.size > 0)
        history(terminal.history, &event, H_LOAD, terminal.history_path.data);

    el_set(terminal.editor, EL_EDITOR, "emacs");
    el_set(terminal.editor, EL_PROMPT, prompt);
    el_set(terminal.editor, EL_SIGNAL, 1);
    el_set(terminal.editor, EL_GETCFN, read_key);
    el_set(terminal.editor, EL_HIST, history, terminal.history);
    el_set(terminal.editor, EL_ADDFN, "zjms-complete", "Complete a word", complete_word);
    el_set(terminal.editor, EL_BIND, "^I", "zjms-complete", NULL);
    el_set(terminal.editor, EL_BIND, "^R", "em-inc-search-prev", NULL);
    el_set(terminal.editor, EL_BIND, "^W", "ed-delete-prev-word", NULL);
    el_source(terminal.editor, NULL);
    return ZJMS_OK;
}

zjms_err_t terminal_open(completer_t complete, void *user)
{
    terminal.script = (input_t){.fd = STDIN_FILENO, .name = "standard input", .max_record_size = MAX_LINE_SIZE};
    terminal.complete = complete;
    terminal.user = user;
    terminal.prints_to_terminal = isatty(STDOUT_FILENO);
    return isatty(STDIN_FILENO) && terminal.prints_to_terminal ? open_editor() : ZJMS_OK;
}

void terminal_close(void)
{
    if (terminal.editor && terminal.history && terminal.history_path.size > 0)
        history(terminal.history, &(HistEvent){0}, H_SAVE, terminal.history_path.data);
    if (terminal.editor)
        el_end(terminal.editor);
    if (terminal.history)
        history_end(terminal.history);
    if (terminal.redraw_fd >= 0)
        close(terminal.redraw_fd);
    buffer_free(&terminal.history_path);
    buffer_free(&terminal.output);
    input_free(&terminal.script);
}

bool terminal_is_interactive(void)
{
    return terminal.editor != NULL;
}

static zjms_err_t read_script(slice_t *line)
{
    zjms_err_t err = ZJMS_OK;
    while (err == ZJMS_OK && !interrupt_signal()) {
        if (input_next(&terminal.script, line))
            return ZJMS_OK;
        err = terminal.script.at_end ? ZJMS_EEOF : input_fill(&terminal.script);
    }
    return err == ZJMS_OK ? ZJMS_EEOF : err;
}

static zjms_err_t read_terminal(slice_t *line)
{
    /* Ctrl-C cancels a line or a command, and the shell goes on. */
    if (interrupt_signal() == SIGINT)
        interrupt_clear();
    if (interrupt_signal())
        return ZJMS_EEOF;

    pthread_mutex_lock(&terminal.mutex);
    int count;
    const char *text = el_gets(terminal.editor, &count);
    if (!text)
        fputc('\n', stderr);
    pthread_mutex_unlock(&terminal.mutex);

    *line = text ? (slice_t){text, strcspn(text, "\n")} : slice_of("");
    if (input_skip_blanks(*line).size > 0)
        history(terminal.history, &(HistEvent){0}, H_ENTER, text);
    return text || interrupt_signal() == SIGINT ? ZJMS_OK : ZJMS_EEOF;
}

zjms_err_t terminal_read(slice_t *line)
{
    return terminal.editor ? read_terminal(line) : read_script(line);
}

static void wipe_prompt(void)
{
    if (!terminal.prompt_is_shown || terminal.prompt_was_wiped)
        return;
    buffer_printf(&terminal.output, "\r\033[K");
    terminal.prompt_was_wiped = true;
    eventfd_write(terminal.redraw_fd, 1);
}

zjms_err_t terminal_print(slice_t line)
{
    pthread_mutex_lock(&terminal.mutex);
    wipe_prompt();
    if (!terminal.prints_to_terminal)
        buffer_append(&terminal.output, line.data, line.size);
    for (size_t i = 0; terminal.prints_to_terminal && i < line.size; i++) {
        unsigned char byte = (unsigned char)line.data[i];
        if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f)
            buffer_printf(&terminal.output, "\\x%02x", byte);
        else
            buffer_append(&terminal.output, &byte, 1);
    }
    buffer_append(&terminal.output, "\n", 1);
    zjms_err_t err = output_flush(&terminal.output);
    if (err == ZJMS_EIO && terminal.failure.code == ZJMS_OK) {
        error_save(&terminal.failure, err);
        interrupt_request(SIGPIPE);
    }
    pthread_mutex_unlock(&terminal.mutex);
    return err;
}

zjms_err_t terminal_check_output(void)
{
    pthread_mutex_lock(&terminal.mutex);
    zjms_err_t err = terminal.failure.code == ZJMS_OK ? ZJMS_OK : error_restore(&terminal.failure);
    pthread_mutex_unlock(&terminal.mutex);
    return err;
}

zjms_err_t terminal_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line;
    int size = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (size < 0)
        return error_no_memory();
    zjms_err_t err = terminal_print((slice_t){line, (size_t)size});
    free(line);
    return err;
}

void terminal_complain(const char *text)
{
    pthread_mutex_lock(&terminal.mutex);
    wipe_prompt();
    output_flush(&terminal.output);
    tool_say("%s", text);
    pthread_mutex_unlock(&terminal.mutex);
}
