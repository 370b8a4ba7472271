package org.zjms;

import jakarta.jms.Queue;

/** The name of a queue. */
public class ZjmsQueue extends ZjmsDestination implements Queue {
    private static final long serialVersionUID = 1;

    public ZjmsQueue(String name) {
        super(QUEUE, name);
    }

    @Override
    public final String getQueueName() {
        return name();
    }
}
