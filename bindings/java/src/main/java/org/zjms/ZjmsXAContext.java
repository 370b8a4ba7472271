package org.zjms;

import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XASession;
import javax.transaction.xa.XAResource;

final class ZjmsXAContext extends ZjmsContext implements XAJMSContext {
    ZjmsXAContext(ZjmsConnection connection) {
        super(connection, SESSION_TRANSACTED);
    }

    @Override
    ZjmsSession openSession(ZjmsConnection owner) throws JMSException {
        return new ZjmsXASession(owner, ZjmsSession.Domain.ANY);
    }

    @Override
    public JMSContext getContext() {
        return this;
    }

    @Override
    public XAResource getXAResource() {
        return ((XASession) Errors.unchecked(this::session)).getXAResource();
    }
}
