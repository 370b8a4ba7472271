/* The native methods of factories, connections and sessions, XA among them. */
#include <stdlib.h>

#include "bridge.h"

/* The steps of ZjmsXAResource. */
enum { STEP_START, STEP_END, STEP_PREPARE, STEP_COMMIT, STEP_ROLLBACK, STEP_FORGET };

NATIVE(void, version, jobject consumer)
{
    give_array(env, consumer, array_of_text(env, zjms_version()));
}

NATIVE(void, jmsxPropertyNames, jobject consumer)
{
    for (const char *const *name = zjms_jmsx_property_names(); *name; name++)
        give_array(env, consumer, array_of_text(env, *name));
}

NATIVE(jbyteArray, destinationText, jbyteArray text)
{
    DESTINATION(destination, text);
    return array_of_text(env, zjms_destination_text(destination));
}

NATIVE(jlong, factoryNew, jbyteArray path_array, jbyteArray entries_array)
{
    BYTES(path, path_array);
    BYTES(entries, entries_array);
    const char **list = list_texts(env, &entries);
    zjms_factory_t *factory = NULL;
    if (list)
        check(env, zjms_factory_new_with(path.data, list, &factory));
    free((void *)list);
    return handle_of(factory);
}

NATIVE(void, factorySetClientId, jlong factory, jbyteArray id_array)
{
    BYTES(id, id_array);
    if (!FAILED())
        check(env, zjms_factory_set_client_id(pointer_of(factory), id.data));
}

NATIVE(jbyteArray, factoryClientId, jlong factory)
{
    return array_of_text(env, zjms_factory_client_id(pointer_of(factory)));
}

NATIVE(jbyteArray, factoryHome, jlong factory)
{
    return array_of_text(env, zjms_factory_home(pointer_of(factory)));
}

NATIVE_DESTROY(factoryDestroy, factory)

NATIVE(jlong, connectionNew, jlong factory, jbyteArray user_array, jbyteArray password_array)
{
    BYTES(user, user_array);
    BYTES(password, password_array);
    zjms_connection_t *connection = NULL;
    if (!FAILED())
        check(env, zjms_connection_new_as(pointer_of(factory), user.data, password.data, &connection));
    return handle_of(connection);
}

NATIVE_CALL(connectionStart, zjms_connection_start)
NATIVE_CALL(connectionStop, zjms_connection_stop)
NATIVE_CALL(connectionClose, zjms_connection_close)
NATIVE_DESTROY(connectionDestroy, connection)

NATIVE(void, connectionSetClientId, jlong connection, jbyteArray id_array)
{
    BYTES(id, id_array);
    if (!FAILED())
        check(env, zjms_connection_set_client_id(pointer_of(connection), id.data));
}

NATIVE(jbyteArray, connectionClientId, jlong connection)
{
    const char *id;
    return check(env, zjms_connection_get_client_id(pointer_of(connection), &id)) ? array_of_text(env, id) : NULL;
}

NATIVE(void, connectionSetExceptionListener, jlong connection, jlong callback)
{
    check(env, zjms_connection_set_exception_listener(pointer_of(connection), callback ? on_exception : NULL,
                                                      pointer_of(callback)));
}

NATIVE(void, connectionDeleteTemporary, jlong connection, jbyteArray text)
{
    DESTINATION(destination, text);
    if (!FAILED())
        check(env, zjms_connection_delete_temporary(pointer_of(connection), destination));
}

NATIVE(jlong, sessionNew, jlong connection, jint mode, jboolean is_xa)
{
    zjms_session_t *session = NULL;
    check(env, is_xa ? zjms_session_new_xa(pointer_of(connection), &session)
                     : zjms_session_new(pointer_of(connection), (zjms_session_mode_t)mode, &session));
    return handle_of(session);
}

NATIVE_CALL(sessionAcknowledge, zjms_session_acknowledge)
NATIVE_CALL(sessionRecover, zjms_session_recover)
NATIVE_CALL(sessionCommit, zjms_session_commit)
NATIVE_CALL(sessionRollback, zjms_session_rollback)
NATIVE_CALL(sessionClose, zjms_session_close)
NATIVE_DESTROY(sessionDestroy, session)

NATIVE(void, sessionAcknowledgeDelivery, jlong session, jlong tag)
{
    check(env, zjms_session_acknowledge_delivery(pointer_of(session), (uint64_t)tag));
}

NATIVE(void, sessionFlush, jlong session)
{
    check(env, zjms_session_flush(pointer_of(session), NULL));
}

NATIVE(jbyteArray, sessionNewTemporary, jlong session, jboolean is_queue)
{
    DESTINATION(made, NULL);
    check(env,
          (is_queue ? zjms_session_new_temporary_queue : zjms_session_new_temporary_topic)(pointer_of(session), &made));
    return array_of_text(env, zjms_destination_text(made));
}

NATIVE(void, sessionUnsubscribe, jlong session, jbyteArray name_array)
{
    BYTES(name, name_array);
    if (!FAILED())
        check(env, zjms_session_unsubscribe(pointer_of(session), name.data));
}

static zjms_xa_t *resource_of(JNIEnv *env, jlong session)
{
    zjms_xa_t *xa = NULL;
    if (!FAILED())
        check(env, zjms_session_get_xa(pointer_of(session), &xa));
    return xa;
}

static zjms_err_t take_step(zjms_xa_t *xa, jint step, const zjms_xid_t *xid, jint flag, bool *is_read_only_p)
{
    switch (step) {
    case STEP_START:
        return zjms_xa_start(xa, xid, (zjms_xa_flag_t)flag);
    case STEP_END:
        return zjms_xa_end(xa, xid, (zjms_xa_flag_t)flag);
    case STEP_PREPARE:
        return zjms_xa_prepare(xa, xid, is_read_only_p);
    case STEP_COMMIT:
        return zjms_xa_commit(xa, xid, flag != 0);
    case STEP_ROLLBACK:
        return zjms_xa_rollback(xa, xid);
    default:
        return zjms_xa_forget(xa, xid);
    }
}

NATIVE(jboolean, xaStep, jlong session, jint step, jint format, jbyteArray global_array, jbyteArray branch_array,
       jint flag)
{
    BYTES(global, global_array);
    BYTES(branch, branch_array);
    zjms_xa_t *xa = resource_of(env, session);
    zjms_xid_t *xid = NULL;
    bool is_read_only = false;
    if (xa && check(env, zjms_xid_new(format, global.data, global.size, branch.data, branch.size, &xid)))
        check(env, take_step(xa, step, xid, flag, &is_read_only));
    zjms_xid_destroy(&xid);
    return is_read_only;
}

NATIVE(void, xaRecover, jlong session, jobject consumer)
{
    zjms_xa_t *xa = resource_of(env, session);
    const zjms_xid_t *const *xids;
    size_t count, size;
    if (!xa || !check(env, zjms_xa_recover(xa, &xids, &count)))
        return;
    for (size_t i = 0; i < count; i++) {
        int32_t format = zjms_xid_format_id(xids[i]);
        give_array(env, consumer, array_of_bytes(env, &format, sizeof format));
        const void *bytes = zjms_xid_global_id(xids[i], &size);
        give_array(env, consumer, array_of_bytes(env, bytes, size));
        bytes = zjms_xid_branch(xids[i], &size);
        give_array(env, consumer, array_of_bytes(env, bytes ? bytes : "", size));
    }
}

NATIVE(void, xaSetTimeout, jlong session, jlong timeout_ms)
{
    zjms_xa_t *xa = resource_of(env, session);
    if (xa)
        check(env, zjms_xa_set_timeout(xa, timeout_ms));
}

NATIVE(jboolean, xaIsSameManager, jlong session, jlong other)
{
    zjms_xa_t *xa = resource_of(env, session);
    return zjms_xa_is_same_manager(xa, resource_of(env, other));
}
