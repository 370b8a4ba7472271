/* A buffer that is kept in an unnamed temporary file instead of in memory. All zeros is an empty one. */
#ifndef BASE_SPILL_H
#define BASE_SPILL_H

#include "base/error.h"
#include "base/slice.h"

typedef struct {
    bool is_open;
    int fd;
    size_t size;
} spill_t;

/* The file is made in `folder` by the first call. After a failure the spill holds what it did before. */
zjms_err_t spill_append(spill_t *self, const char *folder, slice_t bytes);
/* Maps the contents into memory. They stay valid until spill_unmap, even if the spill is closed first. */
zjms_err_t spill_map(const spill_t *self, slice_t *bytes_p);
void spill_unmap(slice_t bytes);
void spill_close(spill_t *self);

#endif
