#include "client/util/xid.h"

#include <stdlib.h>

#include "base/pack.h"
#include "client/util/argument.h"

static bool xid_init(zjms_xid_t *self, int32_t format_id, slice_t global_id, slice_t branch)
{
    if (global_id.size == 0 || global_id.size > XID_PART_MAX_SIZE || branch.size > XID_PART_MAX_SIZE)
        return false;
    *self = (zjms_xid_t){format_id, (uint8_t)global_id.size, (uint8_t)branch.size, {0}, {0}};
    memcpy(self->global_id, global_id.data, global_id.size);
    if (branch.size > 0)
        memcpy(self->branch, branch.data, branch.size);
    return true;
}

zjms_err_t zjms_xid_new(int32_t format_id, const void *global_id, size_t global_id_size, const void *branch,
                        size_t branch_size, zjms_xid_t **self_p)
{
    if (!self_p)
        return argument_missing("the place for the result");
    *self_p = NULL;
    if (!global_id || (!branch && branch_size > 0))
        return argument_missing("the global id or the branch qualifier");
    if (format_id < 0)
        return error_set(ZJMS_EINVAL, "an xid's format id cannot be negative");
    zjms_xid_t xid;
    if (!xid_init(&xid, format_id, (slice_t){global_id, global_id_size}, (slice_t){branch, branch_size}))
        return error_set(ZJMS_EINVAL, "an xid needs a global id of 1 to 64 bytes and a branch qualifier of up to 64");
    *self_p = malloc(sizeof xid);
    if (!*self_p)
        return error_no_memory();
    **self_p = xid;
    return ZJMS_OK;
}

void zjms_xid_destroy(zjms_xid_t **self_p)
{
    if (!self_p)
        return;
    free(*self_p);
    *self_p = NULL;
}

int32_t zjms_xid_format_id(const zjms_xid_t *self)
{
    return self ? self->format_id : -1;
}

const void *zjms_xid_global_id(const zjms_xid_t *self, size_t *size_p)
{
    if (size_p)
        *size_p = self ? self->global_id_size : 0;
    return self ? self->global_id : NULL;
}

const void *zjms_xid_branch(const zjms_xid_t *self, size_t *size_p)
{
    if (size_p)
        *size_p = self ? self->branch_size : 0;
    return self ? self->branch : NULL;
}

bool zjms_xid_equals(const zjms_xid_t *self, const zjms_xid_t *other)
{
    return self && other && self->format_id == other->format_id &&
           slice_equals((slice_t){self->global_id, self->global_id_size},
                        (slice_t){other->global_id, other->global_id_size}) &&
           slice_equals((slice_t){self->branch, self->branch_size}, (slice_t){other->branch, other->branch_size});
}

void xid_pack(buffer_t *out, const zjms_xid_t *xid)
{
    if (!xid) {
        pack_nil(out);
        return;
    }
    pack_array(out, 3);
    pack_int(out, xid->format_id);
    pack_bin(out, xid->global_id, xid->global_id_size);
    pack_bin(out, xid->branch, xid->branch_size);
}

bool xid_scan(scan_t *scan, zjms_xid_t *xid)
{
    uint32_t unknown_fields = scan_fields(scan, 3);
    int32_t format_id = (int32_t)scan_int(scan);
    slice_t global_id = scan_bin(scan);
    slice_t branch = scan_bin(scan);
    scan_skip(scan, unknown_fields);
    return !scan->failed && xid_init(xid, format_id, global_id, branch);
}
