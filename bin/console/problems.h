/* Says what is wrong, and what to do about it. */
#ifndef CONSOLE_PROBLEMS_H
#define CONSOLE_PROBLEMS_H

#include "admin/snapshot.h"

/*
 * An array of {kind, severity, title, advice, count, subjects}, the worst first. The snapshot's rows have their rates.
 * `branches` are the rows of xa list, or NULL.
 */
json_t *problems_find(const snapshot_t *snapshot, const json_t *branches);

#endif
