/* The transport of a connection that has a `url`. transport.h declares it. */
#include <errno.h>
#include <sys/mman.h>

#include "base/pack.h"
#include "client/rpc/scope.h"

static zjms_err_t dial(scope_t *scope, const uplink_handlers_t *handlers, void *user, uplink_t **uplink_p)
{
    return uplink_new_network(scope->reactor, scope->settings->url, scope->settings->server_key, handlers, user,
                              uplink_p);
}

static bool may_have_dispatcher(const scope_t *scope)
{
    (void)scope;
    return true;
}

static zjms_err_t explain_outage(const scope_t *scope)
{
    zjms_err_t err = scope->rpc.uplink && !scope->rpc.is_ready ? uplink_trouble(scope->rpc.uplink) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    return error_set(ZJMS_ENODISPATCHER, "the dispatcher at %s does not answer: it may be stopped, busy or cut off",
                     scope_place(scope));
}

static uid128_t get_host(const scope_t *scope)
{
    return scope->rpc.host;
}

static zjms_err_t map_private(size_t size, void **memory_p)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *memory_p = memory == MAP_FAILED ? NULL : memory;
    return *memory_p ? ZJMS_OK : error_from_errno(errno, "cannot make a consumer");
}

/*
 * The consumer works on a private log, of which it touches one page, and reports what it writes there. The mappings are
 * laid out as those of a file are, so they are unmapped in the same way.
 */
static zjms_err_t map_delivery_log(const scope_t *scope, const char *name, size_t extension_size,
                                   delivery_log_t **delivery_log_p, delivery_log_extension_t *extension)
{
    (void)scope;
    (void)name;
    void *memory;
    zjms_err_t err = map_private(sizeof **delivery_log_p, &memory);
    *delivery_log_p = memory;
    if (err == ZJMS_OK && extension_size > 0 &&
        (err = map_private(sizeof **delivery_log_p + extension_size, &memory)) == ZJMS_OK)
        *extension = (delivery_log_extension_t){(char *)memory + sizeof **delivery_log_p, extension_size};
    return err;
}

/* The dispatcher checks it, when it is asked for credit or for a consumer. */
static zjms_err_t check_topic(const scope_t *scope, slice_t destination)
{
    (void)scope;
    (void)destination;
    return ZJMS_OK;
}

static zjms_err_t check_temporary(scope_t *scope, slice_t destination, const deadline_t *deadline,
                                  bool *is_unheard_of_p)
{
    request_t request;
    pack_str(request_begin(&request, &scope->rpc, VERB_CHECK, 1, ON_LOSS_RESEND), destination);
    deadline_t graced = deadline_at_least(*deadline, clock_boot_ms() + REPLY_GRACE_MS);
    zjms_err_t err = request_send(&request);
    if (err == ZJMS_OK)
        err = request_await(&request, &graced);
    *is_unheard_of_p = err == ZJMS_OK && scan_bool(&request.results);
    request_end(&request);
    return err == ZJMS_EINDOUBT ? rpc_explain_outage(&scope->rpc) : err;
}

const transport_t network_transport = {
    .dial = dial,
    .may_have_dispatcher = may_have_dispatcher,
    .explain_outage = explain_outage,
    .host = get_host,
    .map_delivery_log = map_delivery_log,
    .check_topic = check_topic,
    .check_temporary = check_temporary,
    /* Each check is a round trip. Meanwhile the dispatcher still refuses what is sent to a deleted queue. */
    .temporary_trusted_ms = 1000,
};
