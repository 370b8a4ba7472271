/* The name of an XA branch, and its form on the wire. */
#ifndef CLIENT_UTIL_XID_H
#define CLIENT_UTIL_XID_H

#include <zjms/xa.h>

#include "base/buffer.h"
#include "base/scan.h"

enum { XID_PART_MAX_SIZE = 64 };

/* It has no pointers, so it can be copied by assignment. */
struct zjms_xid {
    int32_t format_id;
    uint8_t global_id_size;
    uint8_t branch_size;
    char global_id[XID_PART_MAX_SIZE];
    char branch[XID_PART_MAX_SIZE];
};

/* NULL is packed as nil. */
void xid_pack(buffer_t *out, const zjms_xid_t *xid);
bool xid_scan(scan_t *scan, zjms_xid_t *xid);

#endif
