package org.zjms;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.ConnectionMetaData;
import jakarta.jms.Destination;
import jakarta.jms.ExceptionListener;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Queue;
import jakarta.jms.QueueSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.TopicSession;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueSession;
import jakarta.jms.XASession;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicSession;
import java.lang.ref.WeakReference;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import org.zjms.ZjmsSession.Domain;

final class ZjmsConnection implements XAQueueConnection, XATopicConnection {
    private final ZjmsConnectionFactory settings;
    private final String user;
    private final String password;
    private final TrustedClasses trustedClasses;
    private final Handle handle;
    private final AtomicReference<Handle> exceptionCallback = new AtomicReference<>();
    private final AtomicInteger contexts = new AtomicInteger();
    private volatile ExceptionListener exceptionListener;
    private volatile Domain domain = Domain.ANY;

    private ZjmsConnection(
            ZjmsConnectionFactory settings, String user, String password, TrustedClasses trustedClasses, long pointer) {
        this.settings = settings;
        this.user = user;
        this.password = password;
        this.trustedClasses = trustedClasses;
        handle = Handle.root("connection", pointer, Native::connectionDestroy);
    }

    /** Takes over {@code settings}. An anonymous connection has no client id, whatever they say. */
    static ZjmsConnection open(ZjmsConnectionFactory settings, String user, String password, boolean isAnonymous)
            throws JMSException {
        String patterns = settings.getTrustedClasses();
        TrustedClasses trusted =
                TrustedClasses.of(patterns == null ? System.getProperty(TrustedClasses.PROPERTY) : patterns);
        byte[] clientId = isAnonymous ? null : Texts.argument(settings.getClientID(), Errors.Code.ECLIENTID);
        long pointer = settings.withNative(factory -> {
            if (clientId != null || isAnonymous) {
                Native.factorySetClientId(factory, clientId);
            }
            return Native.connectionNew(
                    factory,
                    Texts.argument(user, Errors.Code.ESECURITY),
                    Texts.argument(password, Errors.Code.ESECURITY));
        });
        return new ZjmsConnection(settings, user, password, trusted, pointer);
    }

    /** Another connection like this one, for work that must go on once this one is closed. */
    ZjmsConnection openSibling() throws JMSException {
        return open(settings, user, password, true);
    }

    ZjmsConnection keepTo(Domain only) {
        domain = only;
        return this;
    }

    Handle handle() {
        return handle;
    }

    TrustedClasses trustedClasses() {
        return trustedClasses;
    }

    /** How many open contexts share this connection. */
    AtomicInteger contexts() {
        return contexts;
    }

    void deleteTemporary(ZjmsDestination destination) throws JMSException {
        handle.run(self -> Native.connectionDeleteTemporary(self, destination.encoded()));
    }

    /** Tells the application of a failure that no call could throw. */
    void report(JMSException failure) {
        ExceptionListener listener = exceptionListener;
        if (Errors.Code.EGAP.isCodeOf(failure)) {
            if (listener instanceof GapListener gaps) {
                gaps.onGap(failure);
            } else {
                Callbacks.LOG.log(System.Logger.Level.WARNING, failure.getMessage());
            }
        } else if (listener == null) {
            Callbacks.LOG.log(System.Logger.Level.WARNING, "A connection with no ExceptionListener failed", failure);
        } else {
            listener.onException(failure);
        }
    }

    @Override
    public String getClientID() throws JMSException {
        return Texts.decode(handle.call(Native::connectionClientId));
    }

    @Override
    public void setClientID(String id) throws JMSException {
        handle.run(self -> Native.connectionSetClientId(self, Texts.argument(id, Errors.Code.ECLIENTID)));
    }

    @Override
    public ConnectionMetaData getMetaData() throws JMSException {
        handle.checkOpen();
        return new ZjmsMetaData();
    }

    @Override
    public ExceptionListener getExceptionListener() throws JMSException {
        handle.checkOpen();
        return exceptionListener;
    }

    @Override
    public void setExceptionListener(ExceptionListener listener) throws JMSException {
        handle.checkOpen();
        exceptionListener = listener;
        long number = Callbacks.add(new Reporter(this));
        Handle earlier = exceptionCallback.getAndSet(handle.child("listener", number, Callbacks::remove));
        handle.run(self -> Native.connectionSetExceptionListener(self, listener == null ? 0 : number));
        if (earlier != null) {
            earlier.dispose();
        }
    }

    /** An exception listener alone does not keep a connection that the application has dropped. */
    private static final class Reporter extends Callbacks.Receiver {
        private final WeakReference<ZjmsConnection> connection;

        Reporter(ZjmsConnection connection) {
            super(connection.handle);
            this.connection = new WeakReference<>(connection);
        }

        @Override
        void onException(JMSException failure) {
            ZjmsConnection alive = connection.get();
            if (alive != null) {
                alive.report(failure);
            }
        }
    }

    @Override
    public void start() throws JMSException {
        handle.run(Native::connectionStart);
    }

    @Override
    public void stop() throws JMSException {
        handle.runAfterListeners(Native::connectionStop);
    }

    @Override
    public void close() throws JMSException {
        handle.close(Native::connectionClose);
    }

    ZjmsSession openSession(int mode, Domain only) throws JMSException {
        return new ZjmsSession(this, mode, false, only);
    }

    private ZjmsSession openSession(boolean isTransacted, int mode, Domain only) throws JMSException {
        if (!isTransacted && mode == Session.SESSION_TRANSACTED) {
            handle.checkOpen();
            throw Errors.of(Errors.Code.EINVAL, "a session that is not transacted needs a way to acknowledge");
        }
        return openSession(isTransacted ? Session.SESSION_TRANSACTED : mode, only);
    }

    @Override
    public Session createSession() throws JMSException {
        return createSession(Session.AUTO_ACKNOWLEDGE);
    }

    @Override
    public Session createSession(int mode) throws JMSException {
        return openSession(mode, Domain.ANY);
    }

    @Override
    public Session createSession(boolean isTransacted, int mode) throws JMSException {
        return openSession(isTransacted, mode, Domain.ANY);
    }

    @Override
    public QueueSession createQueueSession(boolean isTransacted, int mode) throws JMSException {
        return openSession(isTransacted, mode, Domain.QUEUE);
    }

    @Override
    public TopicSession createTopicSession(boolean isTransacted, int mode) throws JMSException {
        return openSession(isTransacted, mode, Domain.TOPIC);
    }

    @Override
    public XASession createXASession() throws JMSException {
        return new ZjmsXASession(this, Domain.ANY);
    }

    @Override
    public XAQueueSession createXAQueueSession() throws JMSException {
        return new ZjmsXASession(this, Domain.QUEUE);
    }

    @Override
    public XATopicSession createXATopicSession() throws JMSException {
        return new ZjmsXASession(this, Domain.TOPIC);
    }

    @Override
    public ConnectionConsumer createConnectionConsumer(
            Destination destination, String selector, ServerSessionPool pool, int most) throws JMSException {
        return ZjmsConnectionConsumer.start(this, Subscription.plain(destination, selector, false), pool, most);
    }

    @Override
    public ConnectionConsumer createConnectionConsumer(Queue queue, String selector, ServerSessionPool pool, int most)
            throws JMSException {
        return createConnectionConsumer((Destination) queue, selector, pool, most);
    }

    @Override
    public ConnectionConsumer createConnectionConsumer(Topic topic, String selector, ServerSessionPool pool, int most)
            throws JMSException {
        return createConnectionConsumer((Destination) topic, selector, pool, most);
    }

    @Override
    public ConnectionConsumer createDurableConnectionConsumer(
            Topic topic, String name, String selector, ServerSessionPool pool, int most) throws JMSException {
        return subscribe(new Subscription(Subscription.Kind.DURABLE, topic, name, selector, false), pool, most);
    }

    @Override
    public ConnectionConsumer createSharedConnectionConsumer(
            Topic topic, String name, String selector, ServerSessionPool pool, int most) throws JMSException {
        return subscribe(new Subscription(Subscription.Kind.SHARED, topic, name, selector, false), pool, most);
    }

    @Override
    public ConnectionConsumer createSharedDurableConnectionConsumer(
            Topic topic, String name, String selector, ServerSessionPool pool, int most) throws JMSException {
        return subscribe(new Subscription(Subscription.Kind.SHARED_DURABLE, topic, name, selector, false), pool, most);
    }

    private ConnectionConsumer subscribe(Subscription subscription, ServerSessionPool pool, int most)
            throws JMSException {
        if (domain == Domain.QUEUE) {
            throw new IllegalStateException("a QueueConnection has no subscriptions");
        }
        return ZjmsConnectionConsumer.start(this, subscription, pool, most);
    }
}
