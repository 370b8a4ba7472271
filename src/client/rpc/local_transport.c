/* The transport of a connection that has a home. transport.h declares it. */
#include "base/name.h"
#include "client/rpc/cluster.h"
#include "registry/delivery_log_file.h"
#include "registry/lock.h"
#include "registry/names.h"
#include "registry/standby.h"
#include "registry/temporary.h"

static zjms_err_t dial(scope_t *scope, const uplink_handlers_t *handlers, void *user, uplink_t **uplink_p)
{
    const uid128_t *ring_owner = scope->settings->shared_memory ? &scope->id : NULL;
    return uplink_new(scope->reactor, scope->home, ring_owner, handlers, user, uplink_p);
}

static bool may_have_dispatcher(const scope_t *scope)
{
    return dispatcher_is_running(scope->home) && !home_has_standby(scope->home);
}

static zjms_err_t explain_outage(const scope_t *scope)
{
    const home_t *home = scope->home;
    if (!dispatcher_is_running(home))
        return error_set(ZJMS_ENODISPATCHER,
                         "no dispatcher runs in %s, and queues and stored subscriptions need one: start it with "
                         "'zjms-dispatcher --detach'",
                         home->path);
    if (home_has_standby(home))
        return standby_explain(home);
    zjms_err_t err = scope->rpc.uplink ? uplink_trouble(scope->rpc.uplink) : ZJMS_OK;
    if (err != ZJMS_OK)
        return err;
    return error_set(ZJMS_ENODISPATCHER, "the dispatcher of %s does not answer: it may be stopped, or still starting",
                     home->path);
}

static uid128_t get_host(const scope_t *scope)
{
    return home_host(scope->home);
}

static zjms_err_t map_delivery_log(const scope_t *scope, const char *name, size_t extension_size,
                                   delivery_log_t **delivery_log_p, delivery_log_extension_t *extension)
{
    zjms_err_t err = delivery_log_file_map(scope->home, name, delivery_log_p);
    return err != ZJMS_OK ? err : delivery_log_file_extend(scope->home, name, extension_size, false, extension);
}

static zjms_err_t check_topic(const scope_t *scope, slice_t destination)
{
    return topic_check(scope->home, scope->settings, destination);
}

static zjms_err_t check_temporary(scope_t *scope, slice_t destination, const deadline_t *deadline,
                                  bool *is_unheard_of_p)
{
    (void)deadline;
    *is_unheard_of_p = scope_is_in_cluster(scope) && temporary_is_unheard_of(scope->home, destination);
    return *is_unheard_of_p ? ZJMS_OK : temporary_check(scope->home, destination);
}

const transport_t local_transport = {
    .dial = dial,
    .may_have_dispatcher = may_have_dispatcher,
    .explain_outage = explain_outage,
    .host = get_host,
    .map_delivery_log = map_delivery_log,
    .check_topic = check_topic,
    .check_temporary = check_temporary,
    /* The registry's generation does not change when an owner dies. */
    .temporary_trusted_ms = 1,
};
