#include "link/os/curve.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <zmq.h>

#include "base/slice.h"
#include "base/thread.h"

#define ZAP_ENDPOINT "inproc://zeromq.zap.01"
#define DOMAIN_OF_ANY_KEY "any"
#define Z85_DIGITS "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"

enum { KEY_SIZE = 32, KEY_FILE_SIZE = 8192 };

/* The frames of a ZAP request. */
enum { ZAP_VERSION, ZAP_REQUEST, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_IDENTITY, ZAP_MECHANISM, ZAP_KEY, ZAP_FRAMES };

struct zap {
    void *socket;
    int stop_fd;
    pthread_t thread;
};

static bool is_in_comment(const char *certificate, const char *at)
{
    while (at > certificate && !strchr("#\r\n", at[-1]))
        at--;
    return at > certificate && at[-1] == '#';
}

/* CZMQ's own reader would print to stdout on a bad file. */
static bool find_secret(const char *certificate, curve_key_t *key)
{
    const char *name = strstr(certificate, "secret-key");
    /* A key that has been replaced is often kept in a comment. */
    while (name && is_in_comment(certificate, name))
        name = strstr(name + 1, "secret-key");
    if (!name)
        return false;
    const char *quote = name + strcspn(name, "\"\n");
    if (*quote != '"' || strspn(quote + 1, Z85_DIGITS) != CURVE_KEY_TEXT_SIZE)
        return false;
    *key = (curve_key_t){0};
    memcpy(key->secret_text, quote + 1, CURVE_KEY_TEXT_SIZE);
    return zmq_curve_public(key->public_text, key->secret_text) == 0;
}

static zjms_err_t check_support(void)
{
    if (zmq_has("curve"))
        return ZJMS_OK;
    return error_set(ZJMS_EUNSUPPORTED, "this libzmq was built without CURVE; install one that has it");
}

zjms_err_t curve_key_load(const char *path, curve_key_t *key)
{
    if (!path)
        return error_set(ZJMS_ECONFIG, "links between hosts need the group's key: make one with `zjms-admin keygen "
                                       "PATH`, copy it to each host, and set key_file");
    zjms_err_t err = check_support();
    if (err != ZJMS_OK)
        return err;
    char certificate[KEY_FILE_SIZE] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int cause = fd >= 0 && read(fd, certificate, sizeof certificate - 1) >= 0 ? 0 : errno;
    if (fd >= 0)
        close(fd);
    if (cause != 0) {
        err = error_from_errno(cause, "cannot read the key_file %s", path);
        err = err == ZJMS_EIO ? ZJMS_ECONFIG : err;
    } else if (!find_secret(certificate, key)) {
        err = error_set(ZJMS_ECONFIG, "the key_file %s holds no secret key; `zjms-admin keygen` makes one", path);
    }
    explicit_bzero(certificate, sizeof certificate);
    return err;
}

zjms_err_t curve_key_new(curve_key_t *key)
{
    if (zmq_curve_keypair(key->public_text, key->secret_text) == 0)
        return ZJMS_OK;
    zjms_err_t err = check_support();
    return err != ZJMS_OK ? err : error_from_errno(errno, "cannot make a key");
}

void curve_key_wipe(curve_key_t *key)
{
    explicit_bzero(key, sizeof *key);
}

static bool set_key(void *socket, int option, const char *text)
{
    return zmq_setsockopt(socket, option, text, strlen(text) + 1) == 0;
}

zjms_err_t curve_serve(void *socket, const curve_key_t *own, const curve_key_t *cluster_key)
{
    const char *domain = cluster_key ? cluster_key->public_text : DOMAIN_OF_ANY_KEY;
    if (set_key(socket, ZMQ_CURVE_SECRETKEY, own->secret_text) &&
        zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0 &&
        zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, domain, strlen(domain)) == 0)
        return ZJMS_OK;
    return error_from_errno(errno, "cannot secure a listening socket");
}

zjms_err_t curve_dial(void *socket, const char *server_public_text, const curve_key_t *cluster_key)
{
    if (set_key(socket, ZMQ_CURVE_SERVERKEY, server_public_text) &&
        set_key(socket, ZMQ_CURVE_PUBLICKEY, cluster_key->public_text) &&
        set_key(socket, ZMQ_CURVE_SECRETKEY, cluster_key->secret_text))
        return ZJMS_OK;
    return error_from_errno(errno, "cannot secure a connecting socket");
}

static bool is_admitted(const slice_t request[ZAP_FRAMES])
{
    char text[CURVE_KEY_TEXT_SIZE + 1];
    return slice_is(request[ZAP_MECHANISM], "CURVE") && request[ZAP_KEY].size == KEY_SIZE &&
           zmq_z85_encode(text, (const uint8_t *)request[ZAP_KEY].data, KEY_SIZE) &&
           (slice_is(request[ZAP_DOMAIN], text) || slice_is(request[ZAP_DOMAIN], DOMAIN_OF_ANY_KEY));
}

static void answer_request(void *socket)
{
    /* Every valid frame fits. A longer one is treated as empty, and so matches nothing. */
    char frames[ZAP_FRAMES + 1][64];
    slice_t request[ZAP_FRAMES + 1] = {0};
    int more = 1;
    for (size_t i = 0; more; i += i < ZAP_FRAMES) {
        int size = zmq_recv(socket, frames[i], sizeof *frames, ZMQ_DONTWAIT);
        if (size < 0 || zmq_getsockopt(socket, ZMQ_RCVMORE, &more, &(size_t){sizeof more}) != 0)
            return;
        request[i] = (slice_t){frames[i], (size_t)size < sizeof *frames ? (size_t)size : 0};
    }
    const slice_t reply[] = {slice_of("1.0"), request[ZAP_REQUEST], slice_of(is_admitted(request) ? "200" : "400"),
                             slice_of(""),    slice_of(""),         slice_of("")};
    const size_t count = sizeof reply / sizeof *reply;
    for (size_t i = 0; i < count; i++)
        zmq_send(socket, reply[i].data, reply[i].size, i + 1 < count ? ZMQ_SNDMORE : 0);
}

static void *handle_requests(void *zap)
{
    zap_t *self = zap;
    zmq_pollitem_t items[] = {{.socket = self->socket, .events = ZMQ_POLLIN},
                              {.fd = self->stop_fd, .events = ZMQ_POLLIN}};
    for (;;) {
        int count = zmq_poll(items, 2, -1);
        if (count < 0 ? errno == ETERM : items[1].revents != 0)
            break;
        if (count > 0)
            answer_request(self->socket);
    }
    /* A close frees the endpoint only later, and the next handler may start at once. */
    zmq_unbind(self->socket, ZAP_ENDPOINT);
    zmq_close(self->socket);
    return NULL;
}

zjms_err_t zap_start(void *zmq_context, zap_t **self_p)
{
    *self_p = NULL;
    zap_t *self = calloc(1, sizeof *self);
    if (!self)
        return error_no_memory();
    self->stop_fd = eventfd(0, EFD_CLOEXEC);
    self->socket = self->stop_fd < 0 ? NULL : zmq_socket(zmq_context, ZMQ_REP);
    bool is_bound = self->socket && zmq_setsockopt(self->socket, ZMQ_LINGER, &(int){0}, sizeof(int)) == 0 &&
                    zmq_bind(self->socket, ZAP_ENDPOINT) == 0;
    zjms_err_t err = is_bound ? thread_start("zjms-zap", handle_requests, self, &self->thread)
                              : error_from_errno(errno, "cannot start checking the keys of other hosts");
    if (err == ZJMS_OK) {
        *self_p = self;
        return ZJMS_OK;
    }
    if (self->socket)
        zmq_close(self->socket);
    if (self->stop_fd >= 0)
        close(self->stop_fd);
    free(self);
    return err;
}

void zap_stop(zap_t **self_p)
{
    zap_t *self = *self_p;
    if (!self)
        return;
    eventfd_write(self->stop_fd, 1);
    pthread_join(self->thread, NULL);
    close(self->stop_fd);
    free(self);
    *self_p = NULL;
}
