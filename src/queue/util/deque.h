/* The engine's way to insert into a deque: it aborts when memory runs out. */
#ifndef QUEUE_UTIL_DEQUE_H
#define QUEUE_UTIL_DEQUE_H

#include "base/containers/deque.h"
#include "queue/util/memory.h"

#define DEQUE_INSERT(type, deque, index) ((type *)must_have(deque_try_insert(deque, sizeof(type), index)))

#endif
