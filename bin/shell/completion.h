/* What Tab offers: commands, and the values that each parameter can take now. */
#ifndef SHELL_COMPLETION_H
#define SHELL_COMPLETION_H

#include "base/buffer.h"

/* A completer_t, whose `user` is the shell. */
void completion_offer(slice_t before, buffer_t *words, void *user);

#endif
