/* The client port after a login. Each whole value of the input is a frame, and so is whatever is left. */
#include "fuzz/client_port.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    void *socket = port_dial();
    port_log_in(socket);
    for (scan_t input = scan_of((slice_t){(const char *)data, size}); scan_more(&input);) {
        slice_t rest = scan_rest(&input), value = scan_skip(&input, 1);
        port_send(socket, input.failed ? rest : value);
    }
    port_finish(socket);
    port_check();
    return 0;
}
