/* The engine's operations on range sets. They abort when memory runs out. */
#ifndef QUEUE_UTIL_RANGES_H
#define QUEUE_UTIL_RANGES_H

#include "base/buffer.h"
#include "base/containers/range_set.h"
#include "base/scan.h"
#include "queue/util/deque.h"

void ranges_add(ranges_t *self, uint64_t from, uint64_t to);
/*
 * Add a range to a set of positions that are to be scanned. To bound its memory, a large set may also gain positions
 * that were never added.
 */
void ranges_add_roughly(ranges_t *self, uint64_t from, uint64_t to);
void ranges_add_all(ranges_t *self, const ranges_t *other);
void ranges_remove(ranges_t *self, uint64_t from, uint64_t to);
void ranges_pack(buffer_t *out, const ranges_t *self);
/* Add the packed ranges to the set. */
void ranges_scan(scan_t *scan, ranges_t *self);

#endif
