#include "fuzz/client_port.h"

#include <ftw.h>
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <zmq.h>

#include "base/log.h"
#include "base/pack.h"
#include "dispatcher/dispatcher.h"
#include "link/os/curve.h"
#include "wire/arguments.h"
#include "wire/command.h"
#include "wire/login.h"

#define INSIST(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: %s\n", #condition, zjms_error_detail()), abort()))
/* No input is likely to use this request number. */
#define OWN_REQUEST 0x7a6a6d735f6f776eU

static char home[] = "/tmp/zjms-fuzz-XXXXXX";
static int port;
static pthread_t thread;
static sem_t is_ready;
static void *context, *admin, *monitor;
static curve_key_t own_key, server_key;
static buffer_t results;

void port_send(void *socket, slice_t frame)
{
    zmq_send(socket, frame.data, frame.size, ZMQ_DONTWAIT);
}

/* Send the command, free it, and wait for its reply. Gives ZJMS_ECLOSED if the client port ends the link first. */
static zjms_err_t ask(void *socket, buffer_t *command)
{
    port_send(socket, buffer_slice(command));
    buffer_free(command);
    for (;;) {
        zmq_pollitem_t items[] = {{socket, 0, ZMQ_POLLIN, 0}, {monitor, 0, ZMQ_POLLIN, 0}};
        zmq_msg_t frame;
        if (zmq_poll(items, socket == admin ? 1 : 2, -1) > 0 && !items[0].revents)
            return ZJMS_ECLOSED;
        zmq_msg_init(&frame);
        zmq_msg_recv(&frame, socket, ZMQ_DONTWAIT);
        buffer_clear(&results);
        command_t reply;
        for (scan_t scan = scan_of((slice_t){zmq_msg_data(&frame), zmq_msg_size(&frame)}); scan_more(&scan);) {
            INSIST(command_scan(&scan, &reply));
            if (reply.request == OWN_REQUEST)
                buffer_append(&results, reply.fields.at, scan_rest(&reply.fields).size);
        }
        zmq_msg_close(&frame);
        if (results.size > 0)
            return reply_scan(&(scan_t){(uint8_t *)results.data, (uint8_t *)results.data + results.size, false});
    }
}

static zjms_err_t say_hello(void *socket, uid128_t secret)
{
    buffer_t hello = {0};
    command_pack(&hello, VERB_HELLO, OWN_REQUEST, 5);
    pack_uint(&hello, WIRE_VERSION);
    pack_uid(&hello, login_connection_id(secret));
    pack_nil(&hello);
    pack_uid(&hello, secret);
    pack_uint(&hello, 0);
    return ask(socket, &hello);
}

/* `arguments` are keys and values in turn, then NULL. Returns the rows. */
static scan_t administer(const char *action, const char *const *arguments)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    buffer_t command = {0};
    command_pack(&command, VERB_ADMIN, OWN_REQUEST, 2);
    pack_text(&command, action);
    pack_map(&command, count / 2);
    for (size_t i = 0; i < count; i++)
        pack_text(&command, arguments[i]);
    INSIST(ask(admin, &command) == ZJMS_OK);
    return scan_of(slice_after(buffer_slice(&results), 1));
}

#define ADMINISTER(action, ...) administer(action, (const char *const[]){__VA_ARGS__, NULL})

static void note_ready(void *user __attribute__((unused)))
{
    sem_post(&is_ready);
}

static void *serve(void *unused)
{
    const settings_t *settings;
    INSIST(settings_load_for(SETTINGS_FOR_DISPATCHER, &settings) == ZJMS_OK);
    INSIST(dispatcher_run(settings, note_ready, NULL) == ZJMS_OK);
    settings_destroy(&settings);
    return unused;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

/* libFuzzer's own threads would take a signal to stop, and CZMQ's exit handler cannot run beside a dispatcher. */
static void stop(void)
{
    nftw(home, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    _exit(0);
}

static void choose_port(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    INSIST(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
           bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
           getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    port = ntohs(address.sin_port);
}

static void add_user(void)
{
    static const char *const rights[] = {"send", "receive", "manage"};
    ADMINISTER("user.add", "name", FUZZ_USER, "password", FUZZ_PASSWORD);
    for (size_t i = 0; i < 6; i++)
        ADMINISTER("user.grant", "name", FUZZ_USER, "right", rights[i / 2], "destination",
                   i % 2 ? "topic:a.>" : "queue:a.>");
    scan_t rows = ADMINISTER("user.settings", NULL);
    scan_array(&rows);
    slice_t key = arguments_text(scan_rest(&rows), "server_key");
    uid128_t halves[2];
    INSIST(uid_parse((slice_t){key.data, UID_TEXT_SIZE}, &halves[0]) &&
           uid_parse(slice_after(key, UID_TEXT_SIZE), &halves[1]));
    zmq_z85_encode(server_key.public_text, (const uint8_t *)halves, sizeof halves);
}

int port_start(void)
{
    char text[128];
    if (port != 0)
        return port;
    choose_port();
    INSIST(mkdtemp(home) && curve_key_new(&own_key) == ZJMS_OK);
    snprintf(text, sizeof text, "tcp://127.0.0.1:%d", port);
    setenv("ZJMS_CLIENT_LISTEN", text, 1);
    setenv("ZJMS_HOME", home, 1);
    unsetenv("ZJMS_CONFIG");
    log_set_threshold(LOG_LEVEL_ERROR);
    sem_init(&is_ready, 0, 0);
    pthread_create(&thread, NULL, serve, NULL);
    while (sem_wait(&is_ready) != 0)
        continue;
    context = zmq_ctx_new();
    admin = zmq_socket(context, ZMQ_DEALER);
    snprintf(text, sizeof text, "ipc://%s/dispatcher.sock", home);
    INSIST(zmq_connect(admin, text) == 0 && say_hello(admin, (uid128_t){{1}}) == ZJMS_OK);
    add_user();
    atexit(stop);
    return port;
}

void *port_dial(void)
{
    static unsigned count;
    char events[64], endpoint[64];
    snprintf(endpoint, sizeof endpoint, "tcp://127.0.0.1:%d", port_start());
    snprintf(events, sizeof events, "inproc://fuzz-%u", count++);
    void *socket = zmq_socket(context, ZMQ_DEALER);
    monitor = zmq_socket(context, ZMQ_PAIR);
    zmq_setsockopt(socket, ZMQ_LINGER, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_SNDHWM, &(int){0}, sizeof(int));
    zmq_setsockopt(socket, ZMQ_RECONNECT_IVL, &(int){-1}, sizeof(int));
    INSIST(zmq_socket_monitor(socket, events, ZMQ_EVENT_DISCONNECTED) == 0 && zmq_connect(monitor, events) == 0 &&
           curve_dial(socket, server_key.public_text, &own_key) == ZJMS_OK && zmq_connect(socket, endpoint) == 0);
    return socket;
}

void port_log_in(void *socket)
{
    buffer_t login = {0};
    command_pack(&login, VERB_LOGIN, OWN_REQUEST, 2);
    pack_text(&login, FUZZ_USER);
    pack_text(&login, FUZZ_PASSWORD);
    INSIST(ask(socket, &login) == ZJMS_OK && say_hello(socket, (uid128_t){0}) == ZJMS_OK);
}

void port_finish(void *socket)
{
    buffer_t bye = {0};
    command_pack(&bye, VERB_BYE, OWN_REQUEST, 0);
    ask(socket, &bye);
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(monitor);
    zmq_close(socket);
}

void port_check(void)
{
    scan_t rows = ADMINISTER("user.list", NULL);
    INSIST(scan_array(&rows) == 1);
    rows = ADMINISTER("queue.list", NULL);
    for (uint32_t count = scan_array(&rows); count > 0; count--) {
        slice_t name = arguments_text(scan_skip(&rows, 1), "name");
        INSIST(slice_starts_with(name, "a.") || slice_starts_with(name, "DLQ.a.") || slice_starts_with(name, "$tmp.") ||
               slice_is(name, "DLQ.temporary"));
    }
}
