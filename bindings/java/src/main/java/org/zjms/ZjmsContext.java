package org.zjms;

import static org.zjms.Errors.runUnchecked;
import static org.zjms.Errors.unchecked;

import jakarta.jms.BytesMessage;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSProducer;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import java.io.Serializable;
import java.util.concurrent.atomic.AtomicBoolean;
import org.zjms.Subscription.Kind;

/** The simplified API, over a connection that other contexts may share. */
class ZjmsContext implements JMSContext {
    private final ZjmsConnection connection;
    private final int mode;
    private final AtomicBoolean isClosed = new AtomicBoolean();
    private volatile boolean startsByItself = true;

    /** These two are made on first use, which leaves time to set a client id. */
    private ZjmsSession session;

    private ZjmsProducer producer;

    ZjmsContext(ZjmsConnection connection, int mode) {
        this.connection = connection;
        this.mode = mode;
        connection.contexts().incrementAndGet();
    }

    static void checkMode(int mode) {
        if (mode < SESSION_TRANSACTED || mode > ZjmsSession.INDIVIDUAL_ACKNOWLEDGE) {
            throw new JMSRuntimeException(mode + " is not a session mode", Errors.Code.EINVAL.text());
        }
    }

    private ZjmsConnection connection() throws IllegalStateException {
        if (isClosed.get()) {
            throw new IllegalStateException("the context is closed", Errors.Code.ECLOSED.text());
        }
        return connection;
    }

    ZjmsSession openSession(ZjmsConnection owner) throws JMSException {
        return owner.openSession(mode, ZjmsSession.Domain.ANY);
    }

    final synchronized ZjmsSession session() throws JMSException {
        if (session == null) {
            session = openSession(connection());
        }
        return session;
    }

    private synchronized ZjmsProducer producer() throws JMSException {
        session().handle().checkOpen();
        if (producer == null) {
            producer = new ZjmsProducer(session, null);
        }
        return producer;
    }

    private synchronized ZjmsSession existingSession() {
        return session;
    }

    @Override
    public final void close() {
        runUnchecked(() -> {
            ZjmsSession open = existingSession();
            try {
                if (open != null) {
                    open.close();
                }
            } finally {
                // The session is still open only if one of its own listeners made this call.
                boolean isOver = open == null || !open.handle().isOpen();
                if (isOver && !isClosed.getAndSet(true) && connection.contexts().decrementAndGet() == 0) {
                    connection.close();
                }
            }
        });
    }

    @Override
    public final JMSContext createContext(int sessionMode) {
        checkMode(sessionMode);
        return new ZjmsContext(unchecked(this::connection), sessionMode);
    }

    @Override
    public final JMSProducer createProducer() {
        return new ZjmsJMSProducer(unchecked(this::producer));
    }

    @Override
    public final void setAutoStart(boolean value) {
        unchecked(this::connection);
        startsByItself = value;
    }

    @Override
    public final boolean getAutoStart() {
        unchecked(this::connection);
        return startsByItself;
    }

    @Override
    public final boolean getTransacted() {
        return getSessionMode() == SESSION_TRANSACTED;
    }

    @Override
    public final int getSessionMode() {
        unchecked(this::connection);
        return mode;
    }

    @Override
    public final void acknowledge() {
        runUnchecked(() -> session().acknowledge(0));
    }

    private JMSConsumer consume(Kind kind, Destination destination, String name, String selector, boolean noLocal) {
        return unchecked(() -> {
            ZjmsConsumer consumer = session().consume(new Subscription(kind, destination, name, selector, noLocal));
            if (startsByItself) {
                connection.start();
            }
            return new ZjmsJMSConsumer(consumer);
        });
    }

    @Override
    public final JMSConsumer createConsumer(Destination destination) {
        return createConsumer(destination, null);
    }

    @Override
    public final JMSConsumer createConsumer(Destination destination, String selector) {
        return createConsumer(destination, selector, false);
    }

    @Override
    public final JMSConsumer createConsumer(Destination destination, String selector, boolean noLocal) {
        return consume(Kind.PLAIN, destination, null, selector, noLocal);
    }

    @Override
    public final JMSConsumer createDurableConsumer(Topic topic, String name) {
        return createDurableConsumer(topic, name, null, false);
    }

    @Override
    public final JMSConsumer createDurableConsumer(Topic topic, String name, String selector, boolean noLocal) {
        return consume(Kind.DURABLE, topic, name, selector, noLocal);
    }

    @Override
    public final JMSConsumer createSharedConsumer(Topic topic, String name) {
        return createSharedConsumer(topic, name, null);
    }

    @Override
    public final JMSConsumer createSharedConsumer(Topic topic, String name, String selector) {
        return consume(Kind.SHARED, topic, name, selector, false);
    }

    @Override
    public final JMSConsumer createSharedDurableConsumer(Topic topic, String name) {
        return createSharedDurableConsumer(topic, name, null);
    }

    @Override
    public final JMSConsumer createSharedDurableConsumer(Topic topic, String name, String selector) {
        return consume(Kind.SHARED_DURABLE, topic, name, selector, false);
    }

    @Override
    public final String getClientID() {
        return unchecked(() -> connection().getClientID());
    }

    @Override
    public final void setClientID(String id) {
        runUnchecked(() -> connection().setClientID(id));
    }

    @Override
    public final ConnectionMetaData getMetaData() {
        return unchecked(() -> connection().getMetaData());
    }

    @Override
    public final ExceptionListener getExceptionListener() {
        return unchecked(() -> connection().getExceptionListener());
    }

    @Override
    public final void setExceptionListener(ExceptionListener listener) {
        runUnchecked(() -> connection().setExceptionListener(listener));
    }

    @Override
    public final void start() {
        runUnchecked(() -> connection().start());
    }

    @Override
    public final void stop() {
        runUnchecked(() -> connection().stop());
    }

    @Override
    public final void commit() {
        runUnchecked(() -> session().commit());
    }

    @Override
    public final void rollback() {
        runUnchecked(() -> session().rollback());
    }

    @Override
    public final void recover() {
        runUnchecked(() -> session().recover());
    }

    @Override
    public final void unsubscribe(String name) {
        runUnchecked(() -> session().unsubscribe(name));
    }

    @Override
    public final Message createMessage() {
        return unchecked(() -> session().createMessage());
    }

    @Override
    public final BytesMessage createBytesMessage() {
        return unchecked(() -> session().createBytesMessage());
    }

    @Override
    public final MapMessage createMapMessage() {
        return unchecked(() -> session().createMapMessage());
    }

    @Override
    public final StreamMessage createStreamMessage() {
        return unchecked(() -> session().createStreamMessage());
    }

    @Override
    public final ObjectMessage createObjectMessage() {
        return unchecked(() -> session().createObjectMessage());
    }

    @Override
    public final ObjectMessage createObjectMessage(Serializable object) {
        return unchecked(() -> session().createObjectMessage(object));
    }

    @Override
    public final TextMessage createTextMessage() {
        return unchecked(() -> session().createTextMessage());
    }

    @Override
    public final TextMessage createTextMessage(String text) {
        return unchecked(() -> session().createTextMessage(text));
    }

    @Override
    public final Queue createQueue(String name) {
        return unchecked(() -> session().createQueue(name));
    }

    @Override
    public final Topic createTopic(String name) {
        return unchecked(() -> session().createTopic(name));
    }

    @Override
    public final TemporaryQueue createTemporaryQueue() {
        return unchecked(() -> session().createTemporaryQueue());
    }

    @Override
    public final TemporaryTopic createTemporaryTopic() {
        return unchecked(() -> session().createTemporaryTopic());
    }

    @Override
    public final QueueBrowser createBrowser(Queue queue) {
        return unchecked(() -> session().createBrowser(queue));
    }

    @Override
    public final QueueBrowser createBrowser(Queue queue, String selector) {
        return unchecked(() -> session().createBrowser(queue, selector));
    }
}
