/* The variables that give a command its message's headers and properties. */
#ifndef RECV_ENVIRONMENT_H
#define RECV_ENVIRONMENT_H

#include <zjms.h>

#include "base/buffer.h"

/* Append NAME=VALUE and a NUL for each. One that no environment can hold is left out, with a warning. */
zjms_err_t environment_list(zjms_message_t *message, buffer_t *variables);

#endif
