package org.zjms;

import jakarta.jms.BytesMessage;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import jakarta.jms.QueueReceiver;
import jakarta.jms.QueueSender;
import jakarta.jms.QueueSession;
import jakarta.jms.StreamMessage;
import jakarta.jms.TemporaryQueue;
import jakarta.jms.TemporaryTopic;
import jakarta.jms.TextMessage;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import jakarta.jms.TopicSession;
import jakarta.jms.TopicSubscriber;
import java.io.Serializable;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.zjms.Subscription.Kind;

/** A session, with what zjms adds to JMS. Every session that a {@link ZjmsConnectionFactory} leads to is one. */
public class ZjmsSession implements QueueSession, TopicSession {
    /** A mode in which {@link Message#acknowledge} acknowledges that message alone. ActiveMQ uses the same number. */
    public static final int INDIVIDUAL_ACKNOWLEDGE = 4;

    /** Which of the domain-specific interfaces the application asked for. */
    enum Domain {
        ANY,
        QUEUE,
        TOPIC
    }

    private record KnownDestination(byte[] text, ZjmsDestination destination) {}

    private final ZjmsConnection connection;
    private final int mode;
    private final Domain domain;
    private final Handle handle;
    private final AtomicInteger recoveries = new AtomicInteger();
    /** What a connection consumer has left for {@link #run}. */
    private final AtomicReference<Runnable> load = new AtomicReference<>();

    private volatile MessageListener listener;
    private volatile KnownDestination lastDestination;

    ZjmsSession(ZjmsConnection connection, int mode, boolean isXa, Domain domain) throws JMSException {
        this.connection = connection;
        this.mode = mode;
        this.domain = domain;
        long pointer = connection.handle().call(parent -> Native.sessionNew(parent, mode, isXa));
        handle = connection.handle().child("session", pointer, Native::sessionDestroy);
    }

    /** Waits until every earlier send is as safe as its delivery mode promises, as zjms_session_flush(3) does. */
    public final void flush() throws JMSException {
        handle.run(Native::sessionFlush);
    }

    final ZjmsConnection connection() {
        return connection;
    }

    final Handle handle() {
        return handle;
    }

    /** Whether it now acknowledges each message by itself. */
    boolean isAutomatic() {
        return mode == AUTO_ACKNOWLEDGE || mode == DUPS_OK_ACKNOWLEDGE;
    }

    final int mode() {
        return mode;
    }

    final int recoveries() {
        return recoveries.get();
    }

    /** Consecutive messages usually share a destination. */
    final ZjmsDestination destinationOf(byte[] encoded, int start, int end) {
        KnownDestination last = lastDestination;
        if (last == null || !Arrays.equals(last.text, 0, last.text.length, encoded, start, end)) {
            byte[] text = Arrays.copyOfRange(encoded, start, end);
            last = new KnownDestination(text, ZjmsDestination.ofText(Texts.decode(text), connection));
            lastDestination = last;
        }
        return last.destination;
    }

    /** A tag of 0 stands for all that the session has delivered. */
    final void acknowledge(long tag) throws JMSException {
        if (mode == INDIVIDUAL_ACKNOWLEDGE && tag != 0) {
            handle.run(self -> Native.sessionAcknowledgeDelivery(self, tag));
        } else {
            handle.run(Native::sessionAcknowledge);
        }
    }

    private void checkDomain(Domain needed) throws IllegalStateException {
        handle.checkOpen();
        if (domain != Domain.ANY && domain != needed) {
            throw new IllegalStateException(
                    domain == Domain.QUEUE
                            ? "a QueueSession cannot do this, which is for topics"
                            : "a TopicSession cannot do this, which is for queues");
        }
    }

    @Override
    public final boolean getTransacted() throws JMSException {
        return getAcknowledgeMode() == SESSION_TRANSACTED;
    }

    @Override
    public final int getAcknowledgeMode() throws JMSException {
        handle.checkOpen();
        return mode;
    }

    @Override
    public final void commit() throws JMSException {
        handle.run(Native::sessionCommit);
    }

    @Override
    public final void rollback() throws JMSException {
        handle.run(Native::sessionRollback);
    }

    @Override
    public final void recover() throws JMSException {
        handle.run(Native::sessionRecover);
        recoveries.incrementAndGet();
    }

    @Override
    public final void close() throws JMSException {
        handle.close(Native::sessionClose);
    }

    @Override
    public final MessageListener getMessageListener() throws JMSException {
        handle.checkOpen();
        return listener;
    }

    @Override
    public final void setMessageListener(MessageListener value) throws JMSException {
        handle.checkOpen();
        listener = value;
    }

    final boolean isLoaded() {
        return load.get() != null;
    }

    final void load(Runnable deliveries) {
        load.set(deliveries);
    }

    @Override
    public final void run() {
        Runnable deliveries = load.getAndSet(null);
        if (deliveries != null) {
            deliveries.run();
        }
    }

    private <T extends Message> T ifOpen(T message) throws JMSException {
        handle.checkOpen();
        return message;
    }

    @Override
    public final Message createMessage() throws JMSException {
        return ifOpen(new ZjmsMessage());
    }

    @Override
    public final BytesMessage createBytesMessage() throws JMSException {
        return ifOpen(new ZjmsBytesMessage());
    }

    @Override
    public final MapMessage createMapMessage() throws JMSException {
        return ifOpen(new ZjmsMapMessage());
    }

    @Override
    public final StreamMessage createStreamMessage() throws JMSException {
        return ifOpen(new ZjmsStreamMessage());
    }

    @Override
    public final ObjectMessage createObjectMessage() throws JMSException {
        return createObjectMessage(null);
    }

    @Override
    public final ObjectMessage createObjectMessage(Serializable object) throws JMSException {
        ObjectMessage message = ifOpen(new ZjmsObjectMessage(TrustedClasses.ALL));
        message.setObject(object);
        return message;
    }

    @Override
    public final TextMessage createTextMessage() throws JMSException {
        return createTextMessage(null);
    }

    @Override
    public final TextMessage createTextMessage(String text) throws JMSException {
        TextMessage message = ifOpen(new ZjmsTextMessage());
        message.setText(text);
        return message;
    }

    private ZjmsDestination named(Domain kind, String name) throws JMSException {
        checkDomain(kind);
        if (name == null) {
            throw new InvalidDestinationException("a destination needs a name");
        }
        String prefix = kind == Domain.QUEUE ? ZjmsDestination.QUEUE : ZjmsDestination.TOPIC;
        // As toString gives it, or as other providers write it.
        String text = name.startsWith(prefix) ? name : prefix + name;
        return ZjmsDestination.ofText(
                Texts.decode(Native.destinationText(Texts.argument(text, Errors.Code.EDESTINATION))), connection);
    }

    private ZjmsDestination temporary(Domain kind) throws JMSException {
        checkDomain(kind);
        return ZjmsDestination.ofText(
                Texts.decode(handle.call(self -> Native.sessionNewTemporary(self, kind == Domain.QUEUE))), connection);
    }

    @Override
    public final Queue createQueue(String name) throws JMSException {
        return (Queue) named(Domain.QUEUE, name);
    }

    @Override
    public final Topic createTopic(String name) throws JMSException {
        return (Topic) named(Domain.TOPIC, name);
    }

    @Override
    public final TemporaryQueue createTemporaryQueue() throws JMSException {
        return (TemporaryQueue) temporary(Domain.QUEUE);
    }

    @Override
    public final TemporaryTopic createTemporaryTopic() throws JMSException {
        return (TemporaryTopic) temporary(Domain.TOPIC);
    }

    @Override
    public final MessageProducer createProducer(Destination destination) throws JMSException {
        return new ZjmsProducer(this, destination);
    }

    @Override
    public final QueueSender createSender(Queue queue) throws JMSException {
        return new ZjmsProducer(this, queue);
    }

    @Override
    public final TopicPublisher createPublisher(Topic topic) throws JMSException {
        return new ZjmsProducer(this, topic);
    }

    final ZjmsConsumer consume(Subscription subscription) throws JMSException {
        if (subscription.kind() != Kind.PLAIN) {
            checkDomain(Domain.TOPIC);
        }
        return new ZjmsConsumer(this, subscription);
    }

    @Override
    public final MessageConsumer createConsumer(Destination destination) throws JMSException {
        return createConsumer(destination, null);
    }

    @Override
    public final MessageConsumer createConsumer(Destination destination, String selector) throws JMSException {
        return createConsumer(destination, selector, false);
    }

    @Override
    public final MessageConsumer createConsumer(Destination destination, String selector, boolean noLocal)
            throws JMSException {
        return consume(Subscription.plain(destination, selector, noLocal));
    }

    @Override
    public final QueueReceiver createReceiver(Queue queue) throws JMSException {
        return createReceiver(queue, null);
    }

    @Override
    public final QueueReceiver createReceiver(Queue queue, String selector) throws JMSException {
        return consume(Subscription.plain(queue, selector, false));
    }

    @Override
    public final TopicSubscriber createSubscriber(Topic topic) throws JMSException {
        return createSubscriber(topic, null, false);
    }

    @Override
    public final TopicSubscriber createSubscriber(Topic topic, String selector, boolean noLocal) throws JMSException {
        return consume(Subscription.plain(topic, selector, noLocal));
    }

    @Override
    public final TopicSubscriber createDurableSubscriber(Topic topic, String name) throws JMSException {
        return createDurableSubscriber(topic, name, null, false);
    }

    @Override
    public final TopicSubscriber createDurableSubscriber(Topic topic, String name, String selector, boolean noLocal)
            throws JMSException {
        return consume(new Subscription(Kind.DURABLE, topic, name, selector, noLocal));
    }

    @Override
    public final MessageConsumer createDurableConsumer(Topic topic, String name) throws JMSException {
        return createDurableSubscriber(topic, name);
    }

    @Override
    public final MessageConsumer createDurableConsumer(Topic topic, String name, String selector, boolean noLocal)
            throws JMSException {
        return createDurableSubscriber(topic, name, selector, noLocal);
    }

    @Override
    public final MessageConsumer createSharedConsumer(Topic topic, String name) throws JMSException {
        return createSharedConsumer(topic, name, null);
    }

    @Override
    public final MessageConsumer createSharedConsumer(Topic topic, String name, String selector) throws JMSException {
        return consume(new Subscription(Kind.SHARED, topic, name, selector, false));
    }

    @Override
    public final MessageConsumer createSharedDurableConsumer(Topic topic, String name) throws JMSException {
        return createSharedDurableConsumer(topic, name, null);
    }

    @Override
    public final MessageConsumer createSharedDurableConsumer(Topic topic, String name, String selector)
            throws JMSException {
        return consume(new Subscription(Kind.SHARED_DURABLE, topic, name, selector, false));
    }

    @Override
    public final void unsubscribe(String name) throws JMSException {
        checkDomain(Domain.TOPIC);
        handle.run(self -> Native.sessionUnsubscribe(self, Texts.argument(name, Errors.Code.EDESTINATION)));
    }

    @Override
    public final QueueBrowser createBrowser(Queue queue) throws JMSException {
        return createBrowser(queue, null);
    }

    @Override
    public final QueueBrowser createBrowser(Queue queue, String selector) throws JMSException {
        checkDomain(Domain.QUEUE);
        return new ZjmsBrowser(this, queue, selector);
    }
}
