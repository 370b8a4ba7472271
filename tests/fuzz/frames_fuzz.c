/* Commands from clients and from another host, into two real engines; sim/faults.c says how the input is read. */
#include "sim/script.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    faults_run((slice_t){(const char *)data, size});
    return 0;
}
