package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageListener;
import jakarta.jms.Queue;
import jakarta.jms.QueueReceiver;
import jakarta.jms.Topic;
import jakarta.jms.TopicSubscriber;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

final class ZjmsConsumer implements QueueReceiver, TopicSubscriber {
    /** A message whose body receiveBody refused. It comes next, unless the session has recovered it since. */
    private record Refused(byte[] encoded, int recoveries) {}

    private record Listening(MessageListener listener, Handle callback) {}

    private final ZjmsSession session;
    private final Subscription subscription;
    private final Handle handle;
    /** Looking into a live topic's buffer costs less than preparing to be interrupted. A queue would ask its dispatcher. */
    private final boolean isLive;

    private final AtomicReference<Listening> listening = new AtomicReference<>();
    private volatile Refused refused;

    ZjmsConsumer(ZjmsSession session, Subscription subscription) throws JMSException {
        this.session = session;
        this.subscription = subscription;
        long pointer = session.handle()
                .call(parent -> Native.consumerNew(
                        parent,
                        subscription.kind().ordinal(),
                        ZjmsDestination.of(subscription.destination()).encoded(),
                        Texts.argument(subscription.name(), Errors.Code.EINVAL),
                        Texts.argument(subscription.selector(), Errors.Code.ESELECTOR),
                        subscription.noLocal()));
        handle = session.handle().child("consumer", pointer, Native::consumerDestroy);
        isLive = subscription.kind() == Subscription.Kind.PLAIN && !(subscription.destination() instanceof Queue);
    }

    ZjmsSession session() {
        return session;
    }

    Handle handle() {
        return handle;
    }

    /** JMS writes a wait with no end as 0. */
    static long nativeTimeout(long timeoutMs) {
        return timeoutMs == 0 ? Native.FOREVER : Math.max(timeoutMs, Native.NO_WAIT);
    }

    @Override
    public Message receive() throws JMSException {
        return receive(0);
    }

    @Override
    public Message receive(long timeoutMs) throws JMSException {
        return decode(take(nativeTimeout(timeoutMs), false));
    }

    @Override
    public Message receiveNoWait() throws JMSException {
        return decode(take(Native.NO_WAIT, false));
    }

    /** Leaves the automatic acknowledgement to {@link #settle}. */
    Message receiveDeferred(long nativeTimeoutMs) throws JMSException {
        return decode(take(nativeTimeoutMs, true));
    }

    void settle(boolean isHandled) throws JMSException {
        handle.run(self -> Native.consumerSettle(self, isHandled));
    }

    <T> T receiveBody(Class<T> wanted, long nativeTimeoutMs) throws JMSException {
        byte[] encoded = take(nativeTimeoutMs, true);
        if (encoded == null) {
            return null;
        }
        T body;
        try {
            body = ZjmsMessage.decode(encoded, session).getBody(wanted);
            if (body == null) {
                throw new MessageFormatException("the next message has no body");
            }
        } catch (MessageFormatException e) {
            refused = session.isAutomatic() ? new Refused(encoded, session.recoveries()) : null;
            throw e;
        }
        try {
            settle(true);
            return body;
        } catch (JMSException e) {
            return nullIfClosing(e);
        }
    }

    private ZjmsMessage decode(byte[] encoded) {
        return encoded == null ? null : ZjmsMessage.decode(encoded, session);
    }

    private byte[] takeRefused() {
        Refused last = refused;
        if (last == null) {
            return null;
        }
        refused = null;
        return last.recoveries == session.recoveries() ? last.encoded : null;
    }

    private byte[] take(long timeoutMs, boolean isDeferred) throws JMSException {
        handle.checkOpen();
        try {
            byte[] encoded = takeRefused();
            if (encoded != null && !isDeferred) {
                settle(true);
            }
            if (encoded == null && (isLive || timeoutMs == Native.NO_WAIT || Interrupts.isVirtualThread())) {
                encoded = receiveNative(Native.NO_WAIT, isDeferred);
            }
            return encoded != null || timeoutMs == Native.NO_WAIT ? encoded : await(timeoutMs, isDeferred);
        } catch (JMSException e) {
            return nullIfClosing(e);
        }
    }

    private byte[] receiveNative(long timeoutMs, boolean isDeferred) throws JMSException {
        long self = handle.acquire();
        try {
            return Native.consumerReceive(self, timeoutMs, isDeferred);
        } finally {
            handle.release();
        }
    }

    /** A receive that the application's own close has ended gives null. */
    private <T> T nullIfClosing(JMSException e) throws JMSException {
        if (Errors.Code.ECLOSED.isCodeOf(e) && handle.isClosing()) {
            return null;
        }
        throw e;
    }

    private byte[] await(long timeoutMs, boolean isDeferred) throws JMSException {
        long startedNs = timeoutMs == Native.FOREVER ? 0 : System.nanoTime();
        long leftMs = timeoutMs;
        // A wake that came too late for an earlier receive ends this one early.
        while (leftMs != Native.NO_WAIT) {
            long waitMs = leftMs;
            byte[] encoded = Interrupts.await(() -> receiveNative(waitMs, isDeferred), this::wake);
            if (encoded != null) {
                return encoded;
            }
            if (Thread.currentThread().isInterrupted()) {
                throw Errors.withCause(new JMSException("the receive was interrupted"), new InterruptedException());
            }
            if (timeoutMs != Native.FOREVER) {
                leftMs = Math.max(0, timeoutMs - TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startedNs));
            }
        }
        return null;
    }

    private void wake() {
        try {
            handle.run(Native::consumerWake);
        } catch (JMSException e) {
            Callbacks.LOG.log(System.Logger.Level.TRACE, "Closing has woken the receive already", e);
        }
    }

    @Override
    public MessageListener getMessageListener() throws JMSException {
        handle.checkOpen();
        Listening current = listening.get();
        return current == null ? null : current.listener;
    }

    @Override
    public void setMessageListener(MessageListener listener) throws JMSException {
        if (takeRefused() != null) {
            settle(false);
        }
        Listening next = listener == null ? null : new Listening(listener, register(listener));
        try {
            long callback = next == null ? 0 : next.callback.call(number -> number);
            handle.runAfterListeners(self -> Native.consumerSetListener(self, callback));
            next = listening.getAndSet(next);
        } finally {
            // This is now the listener that was replaced, or else the one that was refused.
            if (next != null) {
                next.callback.dispose();
            }
        }
    }

    private Handle register(MessageListener listener) {
        KeepAlive.acquire();
        long number = Callbacks.add(new Callbacks.Receiver(handle) {
            @Override
            void onMessage(byte[] encoded) {
                listener.onMessage(decode(encoded));
            }
        });
        return handle.child("consumer", number, same -> {
            Callbacks.remove(same);
            KeepAlive.release();
        });
    }

    @Override
    public void close() throws JMSException {
        handle.close(Native::consumerClose);
    }

    private Subscription subscription() throws JMSException {
        handle.checkOpen();
        return subscription;
    }

    @Override
    public String getMessageSelector() throws JMSException {
        String selector = subscription().selector();
        return selector == null || selector.isBlank() ? null : selector;
    }

    @Override
    public boolean getNoLocal() throws JMSException {
        return subscription().noLocal();
    }

    @Override
    public Queue getQueue() throws JMSException {
        return (Queue) subscription().destination();
    }

    @Override
    public Topic getTopic() throws JMSException {
        return (Topic) subscription().destination();
    }
}
