/* Metrics in Prometheus's text format. */
#ifndef ADMIN_METRICS_H
#define ADMIN_METRICS_H

#include "admin/admin.h"

/* Without `whole_group`, they count only what this host holds, so that a sum over hosts counts nothing twice. */
zjms_err_t metrics_write(admin_t *admin, buffer_t *out);

#endif
