/*
 * Depth and rates over time, kept in memory for each queue, subscription and topic. Each span is a ring of averages.
 * A series that has never changed has no rings, so idle queues cost little. Any thread may call.
 */
#ifndef CONSOLE_HISTORY_H
#define CONSOLE_HISTORY_H

#include "admin/snapshot.h"

typedef struct history history_t;

typedef enum { TABLE_QUEUES, TABLE_SUBSCRIPTIONS, TABLE_TOPICS, TABLE_COUNT } table_t;

json_t *table_rows(const snapshot_t *snapshot, table_t table);

history_t *history_new(void);
void history_destroy(history_t **self_p);

/* The snapshot must show everything, since a series that it lacks is forgotten. */
void history_record(history_t *self, const snapshot_t *snapshot);
/* Adds in_rate, out_rate and loss_rate to each row of the snapshot, in messages a second. */
void history_add_rates(history_t *self, const snapshot_t *snapshot);

/*
 * The sum of the series of some rows, given as an array for each table. NULL stands for all queues and subscriptions,
 * including those that have since been deleted. `span` is "5m", "1h" or "24h".
 */
zjms_err_t history_read(history_t *self, json_t *const rows[TABLE_COUNT], const char *span, json_t **result_p);

#endif
