/*
 * The shell's input and output: line editing on a terminal, plain lines from a script. A listener may print at any
 * moment, and on a terminal its line goes above the one being typed.
 */
#ifndef SHELL_TERMINAL_H
#define SHELL_TERMINAL_H

#include "base/buffer.h"
#include "base/error.h"

/* Append each word that could follow `before`, with a NUL after it. */
typedef void (*completer_t)(slice_t before, buffer_t *words, void *user);

zjms_err_t terminal_open(completer_t complete, void *user);
void terminal_close(void);
bool terminal_is_interactive(void);

/* Lend the next line, without its ending. Gives ZJMS_EEOF at the end of the input, or when asked to stop. */
zjms_err_t terminal_read(slice_t *line);

/* These print one whole line, from any thread. On a terminal, control characters are made visible. */
zjms_err_t terminal_print(slice_t line);
zjms_err_t terminal_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));
void terminal_complain(const char *text);
/* Gives ZJMS_EIO once a line could not be printed, which also asks for a stop. */
zjms_err_t terminal_check_output(void);

#endif
