#include "console/http.h"

#include <microhttpd.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/numbers.h"
#include "common/base64.h"
#include "common/interrupt.h"
#include "common/tool.h"
#include "console/listing.h"

enum { MAX_CONNECTIONS = 256, MAX_CONNECTIONS_OF_ADDRESS = 64, IDLE_SECONDS = 30, THREAD_STACK_SIZE = 8 << 20 };
enum { MAX_ARGUMENTS_SIZE = 128 << 10, MAX_MESSAGE_SIZE = 16 << 20, MAX_SENDS_IN_PROGRESS = 8 };

typedef enum { OPEN = 1, HAS_TAIL = 2, TAKES_MESSAGE = 4, TAKES_LISTING = 8 } route_flag_t;

typedef struct {
    const char *method;
    const char *path;
    handler_fn *handle;
    unsigned flags;
    const char *const *arguments; /* the only ones that it takes, besides a listing's; NULL if not checked here */
} route_t;

#define ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The first that matches is taken. */
static const route_t ROUTES[] = {
    {"GET", "/healthz", get_health, OPEN, NULL},
    {"GET", "/metrics", get_metrics, 0, NULL},
    {"GET", "/api/login", get_login_options, OPEN, NULL},
    {"POST", "/api/login", log_in, OPEN, ARGUMENTS("token", "user", "password")},
    {"POST", "/api/logout", log_out, 0, NULL},
    {"GET", "/api/rights", get_rights, 0, ARGUMENTS("destination")},
    {"GET", "/api/overview", get_overview, 0, NULL},
    {"GET", "/api/history", get_history, TAKES_LISTING, ARGUMENTS("span", "of")},
    {"GET", "/api/commands/", run_query, HAS_TAIL, NULL},
    {"POST", "/api/commands/", run_change, HAS_TAIL, NULL},
    {"GET", "/api/messages", browse_messages, 0,
     ARGUMENTS("destination", "subscription", "client_id", "selector", "offset", "limit", "whole", "which")},
    {"POST", "/api/messages", send_message, TAKES_MESSAGE, ARGUMENTS("destination")},
    {"POST", "/api/watches", start_watch, 0, ARGUMENTS("destination", "selector")},
    {"GET", "/api/watches/", read_watch, HAS_TAIL, NULL},
    {"DELETE", "/api/watches/", stop_watch, HAS_TAIL, NULL},
    {"GET", "/api/", get_table, HAS_TAIL | TAKES_LISTING, ARGUMENTS(NULL)},
    {"GET", "/", get_page_file, OPEN | HAS_TAIL, NULL},
};

static const char *const SAFETY_HEADERS[][2] = {
    {"Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                                "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
                                "require-trusted-types-for 'script'; trusted-types 'none'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

typedef struct {
    const route_t *route;
    call_t call;
    zjms_err_t err;
    atomic_int *sends; /* set while it counts among them */
} exchange_t;

static unsigned status_of(zjms_err_t err)
{
    switch (err) {
    case ZJMS_OK:
        return MHD_HTTP_OK;
    case ZJMS_ESECURITY:
        return MHD_HTTP_FORBIDDEN;
    case ZJMS_ENOTFOUND:
        return MHD_HTTP_NOT_FOUND;
    case ZJMS_EEXISTS:
    case ZJMS_EBUSY:
    case ZJMS_ESTATE:
        return MHD_HTTP_CONFLICT;
    case ZJMS_ETOOLARGE:
        return 413; /* which libmicrohttpd has renamed twice */
    case ZJMS_ERESOURCE:
        return MHD_HTTP_TOO_MANY_REQUESTS;
    case ZJMS_EFULL:
        return MHD_HTTP_INSUFFICIENT_STORAGE;
    case ZJMS_ENODISPATCHER:
    case ZJMS_EUNREACHABLE:
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    case ZJMS_ETIMEDOUT:
    case ZJMS_EINDOUBT:
        return MHD_HTTP_GATEWAY_TIMEOUT;
    default:
        return exit_status_of(err) == STATUS_USAGE ? MHD_HTTP_BAD_REQUEST : MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static enum MHD_Result respond(struct MHD_Connection *connection, call_t *call, zjms_err_t err)
{
    if (err == ZJMS_OK && call->reply.failed)
        err = error_no_memory();
    if (err != ZJMS_OK) {
        buffer_clear(&call->reply);
        call->content_type = NULL;
        call_reply(call, ZJMS_OK,
                   json_pack("{so si}", "error", json_of_text(slice_of(zjms_error_detail())), "code", err));
    }
    struct MHD_Response *response =
        MHD_create_response_from_buffer(call->reply.size, call->reply.data, MHD_RESPMEM_MUST_FREE);
    if (!response)
        return MHD_NO;
    call->reply = (buffer_t){0};
    bool is_complete = MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                                               call->content_type ? call->content_type : "application/json");
    for (size_t i = 0; i < COUNT_OF(SAFETY_HEADERS); i++)
        is_complete = is_complete && MHD_add_response_header(response, SAFETY_HEADERS[i][0], SAFETY_HEADERS[i][1]);
    /* Basic is not offered, since a browser would then keep the password and send it for other sites too. */
    if (call->status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    enum MHD_Result result =
        is_complete ? MHD_queue_response(connection, call->status ? call->status : status_of(err), response) : MHD_NO;
    MHD_destroy_response(response);
    return result;
}

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static zjms_err_t find_route(exchange_t *self, const char *method, const char *path)
{
    if (strcmp(method, MHD_HTTP_METHOD_HEAD) == 0)
        method = MHD_HTTP_METHOD_GET;
    for (const route_t *route = ROUTES; route < ROUTES + COUNT_OF(ROUTES); route++) {
        size_t size = strlen(route->path);
        if (strcmp(method, route->method) == 0 && strncmp(path, route->path, size) == 0 &&
            (route->flags & HAS_TAIL || path[size] == '\0')) {
            self->route = route;
            return ZJMS_OK;
        }
    }
    return error_set(ZJMS_ENOTFOUND, "the API has no such method and path");
}

static zjms_err_t authenticate(call_t *call, const char *authorization)
{
    bool is_password = authorization && strncasecmp(authorization, "Basic ", strlen("Basic ")) == 0;
    if (is_password && !base64_decode(slice_of(authorization + strlen("Basic ")), &call->key))
        buffer_clear(&call->key);
    else if (authorization && strncasecmp(authorization, "Bearer ", strlen("Bearer ")) == 0)
        buffer_printf(&call->key, "%s", authorization + strlen("Bearer "));
    buffer_printf(&call->key, "%s", ""); /* for the NUL */
    return call->key.failed ? error_no_memory() : call_authenticate(call, is_password);
}

static size_t max_body_size(const exchange_t *self)
{
    return self->route->flags & TAKES_MESSAGE ? MAX_MESSAGE_SIZE : MAX_ARGUMENTS_SIZE;
}

/* All that can be refused before the body is read. */
static zjms_err_t admit(exchange_t *self, http_t *http, struct MHD_Connection *connection, const char *method,
                        const char *path)
{
    zjms_err_t err = origin_check(&http->policy, slice_of(header(connection, MHD_HTTP_HEADER_HOST)),
                                  slice_of(header(connection, "Origin")));
    if (err == ZJMS_OK)
        err = find_route(self, method, path);
    if (err == ZJMS_OK && !(self->route->flags & OPEN))
        err = authenticate(&self->call, header(connection, MHD_HTTP_HEADER_AUTHORIZATION));
    const char *length = header(connection, MHD_HTTP_HEADER_CONTENT_LENGTH);
    if (err == ZJMS_OK && length && strtoull(length, NULL, 10) > max_body_size(self))
        err = error_set(ZJMS_ETOOLARGE, "the console takes a body of at most %zu KiB here", max_body_size(self) >> 10);
    if (err == ZJMS_OK && self->route->flags & TAKES_MESSAGE) {
        self->sends = &http->sends_in_progress;
        if (atomic_fetch_add(self->sends, 1) >= MAX_SENDS_IN_PROGRESS)
            err = error_set(ZJMS_ERESOURCE, "the console is sending %d messages already; try again",
                            MAX_SENDS_IN_PROGRESS);
    }
    return err;
}

static enum MHD_Result add_argument(void *user, enum MHD_ValueKind kind, const char *name, size_t name_size,
                                    const char *value, size_t value_size)
{
    (void)kind;
    exchange_t *self = user;
    self->err = call_add_argument(&self->call, (slice_t){name, name_size}, (slice_t){value ? value : "", value_size});
    return self->err == ZJMS_OK ? MHD_YES : MHD_NO;
}

static void describe_caller(call_t *call, struct MHD_Connection *connection)
{
    const struct sockaddr *address =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr;
    socklen_t size = address->sa_family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6);
    char host[INET6_ADDRSTRLEN] = "";
    getnameinfo(address, size, host, sizeof host, NULL, 0, NI_NUMERICHOST);
    snprintf(call->caller, sizeof call->caller, "the console, from %s", host);
}

static bool takes(const route_t *route, const char *argument)
{
    for (const char *const *name = route->arguments; *name; name++)
        if (strcmp(argument, *name) == 0)
            return true;
    return route->flags & TAKES_LISTING && listing_takes(argument);
}

/* If it were ignored, a misspelt selector would select everything, and a send would go without its delay. */
static zjms_err_t refuse_unknown_argument(const route_t *route, json_t *arguments)
{
    const char *name;
    json_t *value;
    json_object_foreach (arguments, name, value)
        if (*name && !takes(route, name)) /* "&&" in a query gives an empty name */
            return error_set(ZJMS_EINVAL, "this call takes no argument \"%.80s\"%s", name,
                             route->flags & TAKES_MESSAGE ? "; a message's headers go in the body" : "");
    return ZJMS_OK;
}

static zjms_err_t handle(exchange_t *self, struct MHD_Connection *connection, const char *path)
{
    call_t *call = &self->call;
    call->tail = path + strlen(self->route->path);
    call->arguments = json_object();
    describe_caller(call, connection);
    if (call->body.failed)
        return error_no_memory();
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, add_argument, self);
    if (self->err == ZJMS_OK && !(self->route->flags & TAKES_MESSAGE))
        self->err = call_add_body_arguments(call);
    if (self->err == ZJMS_OK && self->route->arguments)
        self->err = refuse_unknown_argument(self->route, call->arguments);
    return self->err != ZJMS_OK ? self->err : self->route->handle(call);
}

/* Called once with the headers, once for each piece of the body, and once at its end. */
static enum MHD_Result on_request(void *user, struct MHD_Connection *connection, const char *path, const char *method,
                                  const char *version, const char *piece, size_t *piece_size, void **exchange_p)
{
    (void)version;
    http_t *http = user;
    exchange_t *self = *exchange_p;
    if (!self) {
        self = *exchange_p = rows_allocate(sizeof *self);
        self->call.console = http->console;
        zjms_err_t err = admit(self, http, connection, method, path);
        return err == ZJMS_OK ? MHD_YES : respond(connection, &self->call, err);
    }
    if (*piece_size == 0) {
        zjms_err_t err = handle(self, connection, path);
        /* A stop closes the link to the dispatcher. What then fails must not replace the page's last figures. */
        if (interrupt_signal() && strcmp(method, MHD_HTTP_METHOD_GET) == 0)
            return MHD_NO;
        return respond(connection, &self->call, err);
    }
    /* A body in chunks has no length to refuse it by, and no answer can be sent in the middle of one. */
    if (*piece_size > max_body_size(self) - self->call.body.size)
        return MHD_NO;
    buffer_append(&self->call.body, piece, *piece_size);
    *piece_size = 0;
    return MHD_YES;
}

static void on_completed(void *user, struct MHD_Connection *connection, void **exchange_p,
                         enum MHD_RequestTerminationCode cause)
{
    (void)user, (void)connection, (void)cause;
    exchange_t *self = *exchange_p;
    if (!self)
        return;
    if (self->sends)
        atomic_fetch_sub(self->sends, 1);
    json_decref(self->call.arguments);
    buffer_free(&self->call.body);
    buffer_free(&self->call.key);
    buffer_free(&self->call.reply);
    account_release(&self->call.account);
    free(self);
    *exchange_p = NULL;
}

zjms_err_t http_start(http_t *self)
{
    bool has_tls = self->policy.has_tls;
    if (has_tls && MHD_is_feature_supported(MHD_FEATURE_TLS) != MHD_YES)
        return error_set(ZJMS_EUNSUPPORTED, "this system's libmicrohttpd was built without TLS");
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, self->listener.fd, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_PER_IP_CONNECTION_LIMIT, self->listener.is_loopback ? 0 : MAX_CONNECTIONS_OF_ADDRESS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_THREAD_STACK_SIZE, THREAD_STACK_SIZE, NULL},
        {has_tls ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, self->certificate.data},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, self->private_key.data},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, (void *)"NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags =
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC | (has_tls ? MHD_USE_TLS : 0);
    self->daemon = MHD_start_daemon(flags, 0, NULL, NULL, on_request, self, MHD_OPTION_NOTIFY_COMPLETED, on_completed,
                                    NULL, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    if (self->daemon)
        return ZJMS_OK;
    return has_tls ? error_set(ZJMS_ECONFIG, "cannot serve TLS: --tls-cert and --tls-key must be PEM files that belong "
                                             "together, and the key must have no passphrase")
                   : error_set(ZJMS_ERESOURCE, "cannot start the HTTP server");
}

void http_stop(http_t *self)
{
    if (self->daemon)
        MHD_stop_daemon(self->daemon);
    self->daemon = NULL;
    buffer_free(&self->certificate);
    buffer_free(&self->private_key);
}
