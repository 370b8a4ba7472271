/* The commands of a transaction manager. */
#include <strings.h>

#include "base/error.h"
#include "common/typed.h"
#include "shell/command.h"
#include "shell/terminal.h"
#include "shell/xid.h"

static zjms_err_t create_xa_session(call_t *call)
{
    zjms_session_t *handle;
    zjms_err_t err = zjms_session_new_xa(call->shell->connection, &handle);
    return err != ZJMS_OK ? err : connecting_add_session(call->shell, handle);
}

static zjms_err_t find_resource(const call_t *call, zjms_xa_t **xa)
{
    zjms_err_t err = zjms_session_get_xa(call->session->session, xa);
    if (err == ZJMS_ESTATE)
        return error_set(err, "session %s is not an XA session; createXASession makes one", call->session->label);
    return err;
}

static zjms_err_t start(call_t *call)
{
    const char *how = call->words[0];
    if (how && strcasecmp(how, "JOIN") != 0 && strcasecmp(how, "RESUME") != 0)
        return error_set(ZJMS_EINVAL, "write JOIN, RESUME or nothing, not '%s'", how);
    zjms_xa_flag_t flag = !how ? ZJMS_XA_NO_FLAGS : strcasecmp(how, "JOIN") == 0 ? ZJMS_XA_JOIN : ZJMS_XA_RESUME;
    zjms_xa_t *xa;
    zjms_err_t err = find_resource(call, &xa);
    return err != ZJMS_OK ? err : zjms_xa_start(xa, call->xid, flag);
}

static zjms_err_t end(call_t *call)
{
    const char *result = call->words[0] ? call->words[0] : "SUCCESS";
    zjms_xa_flag_t flag = ZJMS_XA_SUCCESS;
    if (strcasecmp(result, "SUSPEND") == 0)
        flag = ZJMS_XA_SUSPEND;
    else if (strcasecmp(result, "FAIL") == 0)
        flag = ZJMS_XA_FAIL;
    else if (strcasecmp(result, "SUCCESS") != 0)
        return error_set(ZJMS_EINVAL, "a result is SUCCESS, SUSPEND or FAIL, not '%s'", result);
    zjms_xa_t *xa;
    zjms_err_t err = find_resource(call, &xa);
    return err != ZJMS_OK ? err : zjms_xa_end(xa, call->xid, flag);
}

static zjms_err_t prepare(call_t *call)
{
    zjms_xa_t *xa;
    bool read_only = false;
    zjms_err_t err = find_resource(call, &xa);
    if (err == ZJMS_OK)
        err = zjms_xa_prepare(xa, call->xid, &read_only);
    return err != ZJMS_OK ? err : terminal_printf("%s", read_only ? "read only" : "ok");
}

static zjms_err_t commit(call_t *call)
{
    zjms_xa_t *xa;
    zjms_value_t one_phase = zjms_bool(false);
    zjms_err_t err = find_resource(call, &xa);
    if (err == ZJMS_OK && call->words[0])
        err = typed_parse(slice_of(call->words[0]), ZJMS_BOOL, &one_phase);
    return err != ZJMS_OK ? err : zjms_xa_commit(xa, call->xid, one_phase.integer);
}

static zjms_err_t rollback(call_t *call)
{
    zjms_xa_t *xa;
    zjms_err_t err = find_resource(call, &xa);
    return err != ZJMS_OK ? err : zjms_xa_rollback(xa, call->xid);
}

static zjms_err_t forget(call_t *call)
{
    zjms_xa_t *xa;
    zjms_err_t err = find_resource(call, &xa);
    return err != ZJMS_OK ? err : zjms_xa_forget(xa, call->xid);
}

static zjms_err_t recover(call_t *call)
{
    zjms_xa_t *xa;
    const zjms_xid_t *const *xids;
    size_t count;
    zjms_err_t err = find_resource(call, &xa);
    if (err != ZJMS_OK || (err = zjms_xa_recover(xa, &xids, &count)) != ZJMS_OK)
        return err;
    buffer_t text = {0};
    for (size_t i = 0; i < count; i++) {
        xid_format(xids[i], &text);
        buffer_printf(&text, "\n");
    }
    buffer_printf(&text, "%zu to complete", count);
    err = text.failed ? error_no_memory() : terminal_print(buffer_slice(&text));
    buffer_free(&text);
    return err;
}

static zjms_err_t set_timeout(call_t *call)
{
    zjms_xa_t *xa;
    zjms_err_t err = find_resource(call, &xa);
    return err != ZJMS_OK ? err : zjms_xa_set_timeout(xa, call->duration_ms);
}

const shell_command_t xa_commands[] = {
    {"createXASession", "", "a session for the commands below", create_xa_session, COMMAND_CONNECTED_PRINTS},
    {"xaStart", "SESSION XID [HOW]", "work on a new branch, JOIN or RESUME", start, COMMAND_CONNECTED},
    {"xaEnd", "SESSION XID [RESULT]", "with SUCCESS, SUSPEND or FAIL", end, COMMAND_CONNECTED},
    {"xaPrepare", "SESSION XID", "sync its work to disk", prepare, COMMAND_CONNECTED_PRINTS},
    {"xaCommit", "SESSION XID [ONE_PHASE]", "add true if it is not prepared", commit, COMMAND_CONNECTED},
    {"xaRollback", "SESSION XID", "roll it back", rollback, COMMAND_CONNECTED},
    {"xaRecover", "SESSION", "list the host's prepared branches", recover, COMMAND_CONNECTED_PRINTS},
    {"xaForget", "SESSION XID", "forget one that was completed by hand", forget, COMMAND_CONNECTED},
    {"xaSetTimeout", "SESSION DUR", "how long one may stay unprepared", set_timeout, COMMAND_CONNECTED},
    {0},
};
