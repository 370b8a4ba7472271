/* Linked into a copy of the dispatcher, so that the torture run can show that it fails without fencing. */
#include <stdbool.h>

#include "store/postgresql/lease.h"

__attribute__((constructor)) static void switch_fencing_off(void)
{
    lease_fences = false;
}
