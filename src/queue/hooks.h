/* Ties the folders together. A folder calls a later one only through these hook tables, or a table of operations. */
#ifndef QUEUE_HOOKS_H
#define QUEUE_HOOKS_H

#include "queue/binding/state.h"

extern const backlog_hooks_t backlog_hooks;
extern const delivery_hooks_t delivery_hooks;
extern const binding_hooks_t binding_hooks;

#endif
