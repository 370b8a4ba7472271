package org.zjms;

import jakarta.jms.JMSException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import javax.transaction.xa.XAException;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;

/**
 * An XA session's resource. Applications close the session before their transaction manager completes the branch, so
 * this outlives the session.
 */
final class ZjmsXAResource implements XAResource {
    /** The native code knows these by their order. */
    private enum Step {
        START,
        END,
        PREPARE,
        COMMIT,
        ROLLBACK,
        FORGET
    }

    private final ZjmsXASession session;
    private volatile int timeoutSeconds;
    private volatile boolean isInBranch;

    ZjmsXAResource(ZjmsXASession session) {
        this.session = session;
    }

    boolean isInBranch() {
        return isInBranch;
    }

    @Override
    public void start(Xid xid, int flags) throws XAException {
        try {
            session.handle().call(step(Step.START, xid, flags));
            isInBranch = true;
        } catch (JMSException e) {
            throw failure(e);
        }
    }

    @Override
    public void end(Xid xid, int flags) throws XAException {
        try {
            session.handle().call(step(Step.END, xid, flags));
            isInBranch = false;
        } catch (JMSException e) {
            if (!Errors.Code.ESTATE.isCodeOf(e) && !Errors.Code.EINVAL.isCodeOf(e)) {
                isInBranch = false;
            }
            // Closing the session ended its work on the branch. If that failed, prepare says so.
            if (!Errors.Code.ECLOSED.isCodeOf(e)) {
                throw failure(e);
            }
        }
    }

    @Override
    public int prepare(Xid xid) throws XAException {
        return onAnySession(step(Step.PREPARE, xid, 0)) ? XA_RDONLY : XA_OK;
    }

    @Override
    public void commit(Xid xid, boolean isOnePhase) throws XAException {
        onAnySession(step(Step.COMMIT, xid, isOnePhase ? 1 : 0));
    }

    @Override
    public void rollback(Xid xid) throws XAException {
        onAnySession(step(Step.ROLLBACK, xid, 0));
    }

    @Override
    public void forget(Xid xid) throws XAException {
        onAnySession(step(Step.FORGET, xid, 0));
    }

    /** It is synchronized because the library lends the list until the next call. */
    @Override
    public synchronized Xid[] recover(int flags) throws XAException {
        if ((flags & ~(TMSTARTRSCAN | TMENDRSCAN)) != 0) {
            throw failure(Errors.of(Errors.Code.EINVAL, "recover takes TMSTARTRSCAN, TMENDRSCAN or TMNOFLAGS"));
        }
        List<byte[]> parts = new ArrayList<>();
        // The start of a scan gives every branch, so the rest of it has none.
        if ((flags & TMSTARTRSCAN) != 0) {
            onAnySession(pointer -> {
                Native.xaRecover(pointer, parts::add);
                return null;
            });
        }
        Xid[] xids = new Xid[parts.size() / 3];
        for (int i = 0; i < xids.length; i++) {
            int format = ByteBuffer.wrap(parts.get(3 * i))
                    .order(ByteOrder.nativeOrder())
                    .getInt();
            xids[i] = new ZjmsXid(format, parts.get(3 * i + 1), parts.get(3 * i + 2));
        }
        return xids;
    }

    @Override
    public boolean isSameRM(XAResource other) throws XAException {
        try {
            return other == this
                    || (other instanceof ZjmsXAResource resource
                            && session.handle().call(self -> resource.session
                                    .handle()
                                    .call(theirs -> Native.xaIsSameManager(self, theirs))));
        } catch (JMSException e) {
            // The manager then gives each a branch of its own, which is always right.
            return false;
        }
    }

    @Override
    public int getTransactionTimeout() {
        return timeoutSeconds;
    }

    @Override
    public boolean setTransactionTimeout(int seconds) throws XAException {
        try {
            session.handle().run(self -> Native.xaSetTimeout(self, TimeUnit.SECONDS.toMillis(seconds)));
        } catch (JMSException e) {
            throw failure(e);
        }
        timeoutSeconds = seconds;
        return true;
    }

    private static Handle.Call<Boolean> step(Step step, Xid xid, int flags) throws XAException {
        if (xid == null) {
            throw failure(Errors.of(Errors.Code.EINVAL, "the xid is null"));
        }
        return pointer -> Native.xaStep(
                pointer,
                step.ordinal(),
                xid.getFormatId(),
                xid.getGlobalTransactionId(),
                xid.getBranchQualifier(),
                flags);
    }

    /** Any XA session of the home can complete a branch. */
    private <T> T onAnySession(Handle.Call<T> call) throws XAException {
        try {
            if (session.handle().isOpen()) {
                return session.handle().call(call);
            }
            try (ZjmsConnection sibling = session.connection().openSibling()) {
                return new ZjmsXASession(sibling, ZjmsSession.Domain.ANY)
                        .handle()
                        .call(call);
            }
        } catch (JMSException e) {
            throw failure(e);
        }
    }

    private static XAException failure(JMSException cause) {
        XAException failure = new XAException(cause.getMessage());
        failure.initCause(cause);
        failure.errorCode = switch (Errors.Code.of(cause)) {
            case ENOTFOUND -> XAException.XAER_NOTA;
            case EEXISTS -> XAException.XAER_DUPID;
            case ESTATE -> XAException.XAER_PROTO;
            case EINVAL -> XAException.XAER_INVAL;
            case EROLLEDBACK -> XAException.XA_RBROLLBACK;
            case EHEURCOM -> XAException.XA_HEURCOM;
            case EHEURRB -> XAException.XA_HEURRB;
                // From commit, XAER_RMERR would say that the branch was rolled back. This has the manager try again.
            default -> XAException.XAER_RMFAIL;
        };
        return failure;
    }
}
