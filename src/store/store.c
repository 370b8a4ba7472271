#include "store/store.h"

#include "store/ops.h"

void store_close(store_t **self_p)
{
    if (*self_p)
        (*self_p)->ops->close(*self_p);
    *self_p = NULL;
}

uid128_t store_host(const store_t *self)
{
    return self->host;
}

bool store_saw_reboot(const store_t *self)
{
    return self->saw_reboot;
}

int64_t store_clock_offset_ms(const store_t *self)
{
    return self->clock_offset_ms;
}

zjms_err_t store_each_record(store_t *self, store_record_fn *visit, void *user)
{
    return self->ops->each_record(self, visit, user);
}

zjms_err_t store_each_totals(store_t *self, store_totals_fn *visit, void *user)
{
    return self->ops->each_totals(self, visit, user);
}

zjms_err_t store_apply(store_t *self, slice_t changes)
{
    return self->ops->apply(self, changes);
}

zjms_err_t store_read(store_t *self, slice_t reads, buffer_t *results)
{
    return self->ops->read(self, reads, results);
}

zjms_err_t store_free_space(store_t *self, uint64_t *bytes)
{
    return self->ops->free_space(self, bytes);
}

uint64_t store_returning_space(const store_t *self)
{
    return self->ops->returning_space(self);
}

void store_set_max_disk(store_t *self, uint64_t bytes)
{
    self->ops->set_max_disk(self, bytes);
}

int64_t store_deadline(const store_t *self)
{
    return self->ops->deadline(self);
}

void store_upkeep(store_t *self)
{
    self->ops->upkeep(self);
}

store_stats_t store_stats(const store_t *self)
{
    return self->ops->stats(self);
}

bool store_spare_disk(const store_t *self)
{
    return self->ops->spare_disk && self->ops->spare_disk(self);
}

zjms_err_t store_check_files(const store_t *self)
{
    return self->ops->check_files ? self->ops->check_files(self) : ZJMS_OK;
}

zjms_err_t store_rescue(store_t *self, bool checks_files)
{
    return self->ops->rescue ? self->ops->rescue(self, checks_files) : ZJMS_OK;
}
