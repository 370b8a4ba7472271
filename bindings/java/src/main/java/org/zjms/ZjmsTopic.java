package org.zjms;

import jakarta.jms.Topic;

/** The name of a topic. */
public class ZjmsTopic extends ZjmsDestination implements Topic {
    private static final long serialVersionUID = 1;

    public ZjmsTopic(String name) {
        super(TOPIC, name);
    }

    @Override
    public final String getTopicName() {
        return name();
    }
}
