package org.zjms;

import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.Objects;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.StringRefAddr;

/** The name of a queue or a topic. Making one creates nothing, and the name is checked when it is used. */
public abstract class ZjmsDestination implements Destination, Referenceable, Serializable {
    static final String QUEUE = "queue:";
    static final String TOPIC = "topic:";

    private static final long serialVersionUID = 1;
    private static final String TEMPORARY = "$tmp.";

    private final String text;
    private transient volatile byte[] encoded;

    ZjmsDestination(String prefix, String name) {
        text = prefix + Objects.requireNonNull(name, "a destination needs a name");
    }

    /** {@code connection} is the one that would delete it, if it is temporary. */
    static ZjmsDestination ofText(String text, ZjmsConnection connection) {
        boolean isQueue = text.startsWith(QUEUE);
        String name = isQueue || text.startsWith(TOPIC) ? text.substring(QUEUE.length()) : text;
        if (name.startsWith(TEMPORARY)) {
            return isQueue ? new ZjmsTemporaryQueue(name, connection) : new ZjmsTemporaryTopic(name, connection);
        }
        return isQueue ? new ZjmsQueue(name) : new ZjmsTopic(name);
    }

    /** Takes another provider's queue or topic by its name. */
    static ZjmsDestination of(Destination destination) throws JMSException {
        if (destination instanceof ZjmsDestination own) {
            return own;
        } else if (destination instanceof Queue queue && queue.getQueueName() != null) {
            return new ZjmsQueue(queue.getQueueName());
        } else if (destination instanceof Topic topic && topic.getTopicName() != null) {
            return new ZjmsTopic(topic.getTopicName());
        }
        throw new InvalidDestinationException("the destination " + destination + " is not a queue or a topic");
    }

    final String name() {
        return text.substring(QUEUE.length());
    }

    final byte[] encoded() throws JMSException {
        if (encoded == null) {
            encoded = Texts.argument(text, Errors.Code.EDESTINATION);
        }
        return encoded;
    }

    final void deleteThrough(ZjmsConnection connection) throws JMSException {
        if (connection == null) {
            throw new InvalidDestinationException("only the connection that made " + text + " can delete it");
        }
        connection.deleteTemporary(this);
    }

    @Override
    public final Reference getReference() {
        StringRefAddr address = new StringRefAddr(ZjmsObjectFactory.NAME, name());
        return new Reference(getClass().getName(), address, ZjmsObjectFactory.class.getName(), null);
    }

    @Override
    public final boolean equals(Object other) {
        return other instanceof ZjmsDestination destination && text.equals(destination.text);
    }

    @Override
    public final int hashCode() {
        return text.hashCode();
    }

    /** Gives {@code queue:NAME} or {@code topic:NAME}, as the tools write it. */
    @Override
    public final String toString() {
        return text;
    }
}
