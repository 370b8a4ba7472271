package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.TemporaryQueue;

/** A queue that lasts as long as the connection that made it. */
final class ZjmsTemporaryQueue extends ZjmsQueue implements TemporaryQueue {
    private static final long serialVersionUID = 1;

    private final transient ZjmsConnection connection;

    ZjmsTemporaryQueue(String name, ZjmsConnection connection) {
        super(name);
        this.connection = connection;
    }

    @Override
    public void delete() throws JMSException {
        deleteThrough(connection);
    }
}
