/**
 * XA: a session's part in global transactions, driven by a transaction manager.
 *
 * Between zjms_xa_start() and zjms_xa_end(), what the session sends and receives belongs to that branch. Outside a
 * branch it sends at once and acknowledges each message as it is received. A prepared branch survives any crash, and
 * any XA session on the host can complete it. Closing a session or connection does not complete its ended branches; the
 * transaction manager must still do that.
 *
 * XA's errors are ZJMS_ENOTFOUND for XAER_NOTA, ZJMS_EEXISTS for XAER_DUPID, ZJMS_ESTATE for XAER_PROTO, ZJMS_EINVAL
 * for XAER_INVAL, ZJMS_EROLLEDBACK for XA_RBROLLBACK, and ZJMS_ENODISPATCHER or ZJMS_EINDOUBT for XAER_RMFAIL.
 * ZJMS_EHEURCOM and ZJMS_EHEURRB are XA_HEURCOM and XA_HEURRB: an administrator completed the branch. The host keeps
 * that outcome, and lists the branch, until zjms_xa_forget().
 */
#ifndef ZJMS_XA_H
#define ZJMS_XA_H

#include <zjms/error.h>

/** How a session joins or leaves a branch. The numbers are those of X/Open and Java. */
typedef enum {
    ZJMS_XA_NO_FLAGS = 0,         /**< Start a new branch. */
    ZJMS_XA_JOIN = 0x00200000,    /**< Start work on a branch that exists. */
    ZJMS_XA_SUSPEND = 0x02000000, /**< End work for now. */
    ZJMS_XA_SUCCESS = 0x04000000, /**< End work that went well. */
    ZJMS_XA_RESUME = 0x08000000,  /**< Start work again after ZJMS_XA_SUSPEND. */
    ZJMS_XA_FAIL = 0x20000000     /**< End work, leaving the branch able only to roll back. */
} zjms_xa_flag_t;

/**
 * Make an xid, which identifies a branch.
 * @param format_id       The manager's format; not negative.
 * @param global_id       The global transaction's id, which is copied.
 * @param global_id_size  Its size, from 1 to 64 bytes.
 * @param branch          The branch qualifier, which is copied.
 * @param branch_size     Its size, up to 64 bytes.
 * @param self_p          Receives an xid for you to destroy; NULL on any failure.
 * @retval ZJMS_EINVAL  The format or a size is out of range.
 * @jms Xid
 */
ZJMS_API zjms_err_t zjms_xid_new(int32_t format_id, const void *global_id, size_t global_id_size, const void *branch,
                                 size_t branch_size, zjms_xid_t **self_p);

/**
 * Free an xid.
 * @param self_p  The name, which may be NULL; set to NULL.
 */
ZJMS_API void zjms_xid_destroy(zjms_xid_t **self_p);

/**
 * Give the format.
 * @param self  The xid.
 * @return The format id.
 * @jms Xid.getFormatId()
 */
ZJMS_API int32_t zjms_xid_format_id(const zjms_xid_t *self);

/**
 * Give the global transaction's id.
 * @param self    The xid.
 * @param size_p  Receives its size.
 * @return Its bytes, lent until the xid is destroyed.
 * @jms Xid.getGlobalTransactionId()
 */
ZJMS_API const void *zjms_xid_global_id(const zjms_xid_t *self, size_t *size_p);

/**
 * Give the branch qualifier.
 * @param self    The xid.
 * @param size_p  Receives its size.
 * @return Its bytes, lent until the xid is destroyed.
 * @jms Xid.getBranchQualifier()
 */
ZJMS_API const void *zjms_xid_branch(const zjms_xid_t *self, size_t *size_p);

/**
 * Compare two xids.
 * @param self   One name.
 * @param other  The other.
 * @return Whether they name the same branch.
 */
ZJMS_API bool zjms_xid_equals(const zjms_xid_t *self, const zjms_xid_t *other);

/**
 * Open an XA session. It reports itself as transacted, and its own commit and rollback give ZJMS_ETXINPROGRESS.
 * @param connection  Its connection.
 * @param self_p      Receives a session for you to destroy; NULL on any failure.
 * @jms XAConnection.createXASession()
 */
ZJMS_API zjms_err_t zjms_session_new_xa(zjms_connection_t *connection, zjms_session_t **self_p);

/**
 * Get an XA session's resource.
 * @param self  The session.
 * @param xa_p  Receives the resource, lent until the session is destroyed.
 * @retval ZJMS_ESTATE  It is not an XA session.
 * @jms XASession.getXAResource()
 */
ZJMS_API zjms_err_t zjms_session_get_xa(zjms_session_t *self, zjms_xa_t **xa_p);

/**
 * Assign the session's work from now on to a branch.
 * @param self  The resource.
 * @param xid   The branch.
 * @param flag  ZJMS_XA_NO_FLAGS, ZJMS_XA_JOIN or ZJMS_XA_RESUME.
 * @retval ZJMS_EEXISTS    A new branch was asked for, but its xid is in use.
 * @retval ZJMS_ENOTFOUND  There is no such branch to join or resume.
 * @retval ZJMS_ESTATE     The session is working on a branch, or this one is prepared.
 * @jms XAResource.start(Xid, int)
 */
ZJMS_API zjms_err_t zjms_xa_start(zjms_xa_t *self, const zjms_xid_t *xid, zjms_xa_flag_t flag);

/**
 * End the session's work on a branch.
 * @param self  The resource.
 * @param xid   The branch.
 * @param flag  ZJMS_XA_SUCCESS, ZJMS_XA_SUSPEND or ZJMS_XA_FAIL.
 * @retval ZJMS_ESTATE       The session is not working on that branch, nor has suspended it.
 * @retval ZJMS_EROLLEDBACK  The branch was rolled back, as when it timed out or the dispatcher restarted.
 * @jms XAResource.end(Xid, int)
 */
ZJMS_API zjms_err_t zjms_xa_end(zjms_xa_t *self, const zjms_xid_t *xid, zjms_xa_flag_t flag);

/**
 * Prepare a branch: sync its work to disk, where it waits for the decision.
 * @param self         The resource.
 * @param xid          The branch.
 * @param read_only_p  Receives true when the branch had no work, and so is finished; may be NULL.
 * @retval ZJMS_EROLLEDBACK  The branch was rolled back instead.
 * @retval ZJMS_ENOTFOUND    There is no such branch.
 * @retval ZJMS_ESTATE       A session is still working on it.
 * @jms XAResource.prepare(Xid)
 */
ZJMS_API zjms_err_t zjms_xa_prepare(zjms_xa_t *self, const zjms_xid_t *xid, bool *read_only_p);

/**
 * Commit a branch. Live subscribers get the branch's messages only if the process that published them makes this call,
 * while the publishing connection is still open.
 * @param self       The resource.
 * @param xid        The branch.
 * @param one_phase  True for a branch that was not prepared.
 * @retval ZJMS_EROLLEDBACK  The branch was rolled back instead.
 * @retval ZJMS_ENOTFOUND    There is no such branch.
 * @retval ZJMS_ESTATE       `one_phase` is true for a prepared branch, or false for an unprepared one.
 * @retval ZJMS_EINDOUBT     The dispatcher did not answer in time.
 * @retval ZJMS_EHEURCOM     An administrator committed it. Call zjms_xa_forget() next.
 * @retval ZJMS_EHEURRB      An administrator rolled it back; forget it next.
 * @jms XAResource.commit(Xid, boolean)
 */
ZJMS_API zjms_err_t zjms_xa_commit(zjms_xa_t *self, const zjms_xid_t *xid, bool one_phase);

/**
 * Roll a branch back, whether or not it is prepared.
 * @param self  The resource.
 * @param xid   The branch.
 * @retval ZJMS_ENOTFOUND  There is no such branch.
 * @retval ZJMS_EHEURCOM   An administrator committed it. Call zjms_xa_forget() next.
 * @retval ZJMS_EHEURRB    An administrator rolled it back; forget it next.
 * @jms XAResource.rollback(Xid)
 */
ZJMS_API zjms_err_t zjms_xa_rollback(zjms_xa_t *self, const zjms_xid_t *xid);

/**
 * Forget a branch that an administrator completed.
 * @param self  The resource.
 * @param xid   The branch.
 * @retval ZJMS_ENOTFOUND  There is no such branch.
 * @retval ZJMS_ESTATE     No administrator has completed it.
 * @jms XAResource.forget(Xid)
 */
ZJMS_API zjms_err_t zjms_xa_forget(zjms_xa_t *self, const zjms_xid_t *xid);

/**
 * List the host's branches that are prepared, or that an administrator completed.
 * @param self     The resource.
 * @param xids_p   Receives their xids, lent until you list them again or destroy the session.
 * @param count_p  Receives how many there are.
 * @jms XAResource.recover(int)
 */
ZJMS_API zjms_err_t zjms_xa_recover(zjms_xa_t *self, const zjms_xid_t *const **xids_p, size_t *count_p);

/**
 * Set how long the branches that this resource starts may stay unprepared before they are rolled back.
 * @param self        The resource.
 * @param timeout_ms  Milliseconds, ZJMS_FOREVER, or 0 for the dispatcher's default.
 * @retval ZJMS_EINVAL  It is negative and is not ZJMS_FOREVER.
 * @jms XAResource.setTransactionTimeout(int)
 */
ZJMS_API zjms_err_t zjms_xa_set_timeout(zjms_xa_t *self, int64_t timeout_ms);

/**
 * Get how long branches may stay unprepared.
 * @param self          The resource.
 * @param timeout_ms_p  Receives what was set, or 0.
 * @jms XAResource.getTransactionTimeout()
 */
ZJMS_API zjms_err_t zjms_xa_get_timeout(zjms_xa_t *self, int64_t *timeout_ms_p);

/**
 * Tell whether two resources belong to the same home, and so can join each other's branches.
 * @param self   One resource.
 * @param other  The other.
 * @return Whether they do.
 * @jms XAResource.isSameRM(XAResource)
 */
ZJMS_API bool zjms_xa_is_same_manager(const zjms_xa_t *self, const zjms_xa_t *other);

#endif
