/* Passes the events of a connection's RPC channel to its sessions, routes and sources. */
#include "client/api/producer.h"
#include "client/api/temporary.h"
#include "client/receive/relay_client.h"
#include "client/receive/report.h"
#include "client/send/confirm.h"

static void on_resume(void *user)
{
    zjms_connection_t *connection = user;
    temporaries_resume(connection);
    relay_clients_resume(&connection->receivers);
    LIST_EACH (zjms_session_t, session, &connection->sessions, link)
        queue_sources_resume(&session->receiver);
}

static void on_down(void *user)
{
    zjms_connection_t *connection = user;
    LIST_EACH (zjms_session_t, session, &connection->sessions, link) {
        if (session_is_in_transaction(session))
            transaction_lose_link(&session->transaction);
        confirms_lose_link(&session->sender);
        queue_sources_lose_link(&session->receiver);
    }
    relay_clients_lose_link(&connection->receivers);
    send_routes_drop_credit(&connection->routes);
}

static void on_deliver(void *user, scan_t *fields, block_t *frame)
{
    zjms_connection_t *connection = user;
    queue_sources_deliver(&connection->receivers, fields, frame);
}

static void on_relayed(void *user, scan_t *fields)
{
    zjms_connection_t *connection = user;
    relay_clients_deliver(&connection->receivers, fields);
}

static void on_ended(void *user, scan_t *fields)
{
    zjms_connection_t *connection = user;
    relay_clients_end(&connection->receivers, *fields);
    queue_sources_end(&connection->receivers, fields);
}

static void on_refused(void *user, scan_t *fields)
{
    zjms_connection_t *connection = user;
    refusal_t refusal;
    if (!confirms_read_refusal(&connection->routes, fields, &refusal))
        return;
    LIST_EACH (zjms_session_t, session, &connection->sessions, link)
        confirms_apply_refusal(&session->sender, &refusal);
}

static void on_credit_void(void *user)
{
    zjms_connection_t *connection = user;
    send_routes_drop_credit(&connection->routes);
    connection->routes.on_credit(connection->routes.user);
}

static void on_recall(void *user, scan_t *fields)
{
    zjms_connection_t *connection = user;
    queue_sources_recall(&connection->receivers, fields);
}

static void write_reports(void *user)
{
    zjms_connection_t *connection = user;
    reports_write(&connection->receivers);
}

const rpc_handlers_t connection_rpc_handlers = {.on_resume = on_resume,
                                                .on_down = on_down,
                                                .on_change = connection_wake,
                                                .on_deliver = on_deliver,
                                                .on_relayed = on_relayed,
                                                .on_ended = on_ended,
                                                .on_refused = on_refused,
                                                .on_credit_void = on_credit_void,
                                                .on_recall = on_recall,
                                                .write_reports = write_reports,
                                                .on_failure = connection_fail};
