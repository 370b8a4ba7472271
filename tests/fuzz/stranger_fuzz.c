/* The client port before a login. The first byte says whether the rest is a frame, or bytes in place of a handshake. */
#include <netinet/in.h>
#include <stdlib.h>
#include <unistd.h>

#include "fuzz/client_port.h"

static void send_plainly(slice_t bytes)
{
    struct sockaddr_in address = {AF_INET, htons((uint16_t)port_start()), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        abort();
    send(fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    shutdown(fd, SHUT_WR);
    for (char ignored[256]; read(fd, ignored, sizeof ignored) > 0;)
        continue;
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    slice_t bytes = {(const char *)data + 1, size - 1};
    if (data[0] % 2 == 0) {
        send_plainly(bytes);
    } else {
        void *socket = port_dial();
        port_send(socket, bytes);
        port_finish(socket);
    }
    port_check();
    return 0;
}
