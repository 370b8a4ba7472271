/* The names of XA branches, as people type them and as zjms-admin lists them. */
#ifndef SHELL_XID_H
#define SHELL_XID_H

#include <zjms/xa.h>

#include "base/buffer.h"

/* FORMAT:HEX:HEX, or a word with no colon, which is a global id in format 0 with no branch qualifier. */
zjms_err_t xid_parse(const char *text, zjms_xid_t **xid_p);
/* Append FORMAT:HEX:HEX. */
void xid_format(const zjms_xid_t *xid, buffer_t *out);

#endif
