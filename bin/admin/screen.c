#include "admin/screen.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "admin/text.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "common/interrupt.h"

#define ENTER "\033[?1049h\033[?25l" /* the alternate screen, with no cursor */
#define LEAVE "\033[?25h\033[?1049l"
#define INVERSE "\033[7m"
#define PLAIN "\033[m"

static struct termios saved_modes;
static bool reads_keys;
static volatile sig_atomic_t is_resized;
static volatile sig_atomic_t must_suspend;

static void note_signal(int signal_number)
{
    *(signal_number == SIGWINCH ? &is_resized : &must_suspend) = true;
}

bool screen_open(void)
{
    const char *terminal = getenv("TERM");
    if (!isatty(STDOUT_FILENO) || !terminal || strcmp(terminal, "dumb") == 0)
        return false;
    reads_keys = tcgetattr(STDIN_FILENO, &saved_modes) == 0;
    if (reads_keys) {
        struct termios modes = saved_modes;
        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        modes.c_cc[VTIME] = 0;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    signal(SIGWINCH, note_signal);
    signal(SIGTSTP, note_signal);
    fputs(ENTER, stdout);
    fflush(stdout);
    return true;
}

void screen_close(void)
{
    fputs(LEAVE, stdout);
    fflush(stdout);
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_modes);
    signal(SIGTSTP, SIG_DFL);
}

screen_size_t screen_size(void)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    return (screen_size_t){size.ws_col ? size.ws_col : 80, size.ws_row ? size.ws_row : 24};
}

zjms_err_t screen_show(slice_t text)
{
    screen_size_t size = screen_size();
    buffer_t out = {0};
    for (size_t number = 1; number <= size.lines; number++) {
        const char *end = memchr(text.data, '\n', text.size);
        slice_t line = {text.data, end ? (size_t)(end - text.data) : text.size};
        text = (slice_t){text.data + line.size + (end != NULL), text.size - line.size - (end != NULL)};
        bool is_inverted = slice_starts_with(line, "\t");
        buffer_printf(&out, "\033[%zuH%s", number, is_inverted ? INVERSE : "");
        size_t width = text_append(&out, slice_after(line, is_inverted), size.columns);
        buffer_printf(&out, "%*s" PLAIN, (int)(size.columns - width), "");
    }
    return text_print(&out);
}

int screen_await_key(int64_t deadline_ms)
{
    struct pollfd sources[] = {{.fd = interrupt_fd(), .events = POLLIN}, {.fd = STDIN_FILENO, .events = POLLIN}};
    unsigned char key;
    int64_t left_ms = time_left_ms(deadline_ms);
    if (!is_resized && !must_suspend)
        poll(sources, reads_keys ? 2 : 1, (int)MIN(left_ms, INT_MAX));
    if (interrupt_signal())
        return SCREEN_INTERRUPTED;
    if (sources[1].revents)
        return read(STDIN_FILENO, &key, 1) == 1 ? key : SCREEN_INTERRUPTED;
    if (must_suspend) {
        screen_close();
        raise(SIGTSTP);
        screen_open();
    }
    is_resized = must_suspend = false;
    return clock_boot_ms() >= deadline_ms ? SCREEN_TIMED_OUT : SCREEN_STALE;
}
