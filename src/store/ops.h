/* What each kind of store provides. store.h describes the operations. */
#ifndef STORE_OPS_H
#define STORE_OPS_H

#include "store/store.h"

typedef struct {
    void (*close)(store_t *self);
    zjms_err_t (*each_record)(store_t *self, store_record_fn *visit, void *user);
    zjms_err_t (*each_totals)(store_t *self, store_totals_fn *visit, void *user);
    zjms_err_t (*apply)(store_t *self, slice_t changes);
    zjms_err_t (*read)(store_t *self, slice_t reads, buffer_t *results);
    zjms_err_t (*free_space)(store_t *self, uint64_t *bytes);
    uint64_t (*returning_space)(const store_t *self);
    void (*set_max_disk)(store_t *self, uint64_t bytes);
    int64_t (*deadline)(const store_t *self);
    void (*upkeep)(store_t *self);
    store_stats_t (*stats)(const store_t *self);
    /* The rest are NULL unless the store keeps its data in the home. */
    bool (*spare_disk)(const store_t *self);
    zjms_err_t (*check_files)(const store_t *self);
    zjms_err_t (*rescue)(store_t *self, bool checks_files);
} store_ops_t;

/* The first member of each kind's own struct. */
struct store {
    const store_ops_t *ops;
    uid128_t host;
    bool saw_reboot;
    int64_t clock_offset_ms;
};

#endif
