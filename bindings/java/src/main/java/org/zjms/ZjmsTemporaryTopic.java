package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.TemporaryTopic;

/** A topic that lasts as long as the connection that made it. */
final class ZjmsTemporaryTopic extends ZjmsTopic implements TemporaryTopic {
    private static final long serialVersionUID = 1;

    private final transient ZjmsConnection connection;

    ZjmsTemporaryTopic(String name, ZjmsConnection connection) {
        super(name);
        this.connection = connection;
    }

    @Override
    public void delete() throws JMSException {
        deleteThrough(connection);
    }
}
