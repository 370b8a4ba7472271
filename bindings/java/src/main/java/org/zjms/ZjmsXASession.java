package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.QueueSession;
import jakarta.jms.Session;
import jakarta.jms.TopicSession;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XATopicSession;
import javax.transaction.xa.XAResource;

final class ZjmsXASession extends ZjmsSession implements XAQueueSession, XATopicSession {
    private final ZjmsXAResource resource = new ZjmsXAResource(this);

    ZjmsXASession(ZjmsConnection connection, Domain domain) throws JMSException {
        super(connection, SESSION_TRANSACTED, true, domain);
    }

    @Override
    boolean isAutomatic() {
        return !resource.isInBranch();
    }

    @Override
    public XAResource getXAResource() {
        return resource;
    }

    private ZjmsXASession self() throws JMSException {
        handle().checkOpen();
        return this;
    }

    @Override
    public Session getSession() throws JMSException {
        return self();
    }

    @Override
    public QueueSession getQueueSession() throws JMSException {
        return self();
    }

    @Override
    public TopicSession getTopicSession() throws JMSException {
        return self();
    }
}
