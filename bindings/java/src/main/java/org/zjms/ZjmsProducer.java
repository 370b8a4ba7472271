package org.zjms;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.Queue;
import jakarta.jms.QueueSender;
import jakarta.jms.Topic;
import jakarta.jms.TopicPublisher;
import java.lang.ref.Reference;
import java.util.concurrent.atomic.AtomicReference;

final class ZjmsProducer implements QueueSender, TopicPublisher {
    private final Destination destination;
    private final Handle handle;
    private final SendSettings settings = new SendSettings();
    /** A send takes this, so that threads which share a producer never share a buffer. */
    private final AtomicReference<Packer> spare = new AtomicReference<>();

    ZjmsProducer(ZjmsSession session, Destination destination) throws JMSException {
        this.destination = destination;
        long pointer = session.handle()
                .call(parent -> Native.producerNew(
                        parent,
                        destination == null
                                ? null
                                : ZjmsDestination.of(destination).encoded()));
        handle = session.handle().child("producer", pointer, Native::producerDestroy);
    }

    @Override
    public void close() throws JMSException {
        handle.close(Native::producerClose);
    }

    /** {@code to} is null for the producer's own destination, and {@code listener} for a send that blocks. */
    void transmit(
            Destination to,
            Message message,
            int mode,
            int priority,
            long ttlMs,
            long delayMs,
            CompletionListener listener)
            throws JMSException {
        if (message == null) {
            throw new MessageFormatException("the message is null");
        }
        byte[] text = to == null ? null : ZjmsDestination.of(to).encoded();
        Send send = new Send(message, to == null ? destination : to);
        Packer buffer = spare.getAndSet(null);
        Packer content = buffer == null ? new Packer() : buffer;
        send.own.encode(content);
        long callback = listener == null ? 0 : Callbacks.add(new Completion(send, listener));
        try {
            long self = handle.acquire();
            try {
                Native.producerSend(
                        self, text, content.bytes(), content.size(), mode, priority, ttlMs, delayMs, callback);
            } finally {
                handle.release();
            }
        } catch (JMSException | RuntimeException e) {
            Callbacks.remove(callback);
            throw e;
        }
        if (listener == null) {
            send.stamp(content.bytes());
        } else {
            send.stampOnce(content.bytes());
        }
        spare.lazySet(content.recycle());
    }

    /** A message on its way, whose headers are set once: by its sender, or by a callback that comes sooner. */
    private static final class Send {
        private final Message message;
        private final ZjmsMessage own;
        private final Destination destination;
        private boolean isStamped;

        Send(Message message, Destination destination) throws JMSException {
            this.message = message;
            this.destination = destination;
            own = message instanceof ZjmsMessage ours ? ours : ForeignMessages.copy(message);
        }

        synchronized void stampOnce(byte[] envelope) {
            if (!isStamped && envelope != null) {
                isStamped = true;
                stamp(envelope);
            }
        }

        void stamp(byte[] envelope) {
            own.stamp(Envelope.read(new Unpacker(envelope)), destination);
            try {
                if (own != message) {
                    ForeignMessages.stamp(message, own);
                }
            } catch (JMSException | RuntimeException e) {
                // To throw would say that the message was not sent.
                Callbacks.LOG.log(System.Logger.Level.WARNING, "Cannot set the headers of a message that was sent", e);
            }
        }
    }

    /** It refers to its producer, which keeps the connection from being collected while the callback is due. */
    private final class Completion extends Callbacks.Receiver {
        private final Send send;
        private final CompletionListener listener;

        Completion(Send send, CompletionListener listener) {
            super(handle);
            this.send = send;
            this.listener = listener;
        }

        @Override
        void onCompletion(byte[] envelope, JMSException failure) {
            send.stampOnce(envelope);
            if (failure == null) {
                listener.onCompletion(send.message);
            } else {
                listener.onException(send.message, failure);
            }
            Reference.reachabilityFence(handle);
        }
    }

    private void sendHere(Message message, int mode, int priority, long ttlMs, CompletionListener listener)
            throws JMSException {
        handle.checkOpen();
        if (destination == null) {
            throw new UnsupportedOperationException("this producer has no destination, so a send must name one");
        }
        transmit(null, message, mode, priority, ttlMs, settings.getDeliveryDelay(), listener);
    }

    private void sendTo(
            Destination to, Message message, int mode, int priority, long ttlMs, CompletionListener listener)
            throws JMSException {
        handle.checkOpen();
        if (destination != null) {
            throw new UnsupportedOperationException(
                    "this producer sends only to " + destination + ", so a send cannot name a destination");
        }
        if (to == null) {
            throw new InvalidDestinationException("the destination is null");
        }
        transmit(to, message, mode, priority, ttlMs, settings.getDeliveryDelay(), listener);
    }

    private static CompletionListener required(CompletionListener listener) {
        if (listener == null) {
            throw new IllegalArgumentException("the CompletionListener is null");
        }
        return listener;
    }

    @Override
    public void send(Message message) throws JMSException {
        send(message, getDeliveryMode(), getPriority(), getTimeToLive());
    }

    @Override
    public void send(Message message, int mode, int priority, long ttlMs) throws JMSException {
        sendHere(message, mode, priority, ttlMs, null);
    }

    @Override
    public void send(Message message, CompletionListener listener) throws JMSException {
        send(message, getDeliveryMode(), getPriority(), getTimeToLive(), listener);
    }

    @Override
    public void send(Message message, int mode, int priority, long ttlMs, CompletionListener listener)
            throws JMSException {
        sendHere(message, mode, priority, ttlMs, required(listener));
    }

    @Override
    public void send(Destination to, Message message) throws JMSException {
        send(to, message, getDeliveryMode(), getPriority(), getTimeToLive());
    }

    @Override
    public void send(Destination to, Message message, int mode, int priority, long ttlMs) throws JMSException {
        sendTo(to, message, mode, priority, ttlMs, null);
    }

    @Override
    public void send(Destination to, Message message, CompletionListener listener) throws JMSException {
        send(to, message, getDeliveryMode(), getPriority(), getTimeToLive(), listener);
    }

    @Override
    public void send(Destination to, Message message, int mode, int priority, long ttlMs, CompletionListener listener)
            throws JMSException {
        sendTo(to, message, mode, priority, ttlMs, required(listener));
    }

    @Override
    public void send(Queue queue, Message message) throws JMSException {
        send((Destination) queue, message);
    }

    @Override
    public void send(Queue queue, Message message, int mode, int priority, long ttlMs) throws JMSException {
        send((Destination) queue, message, mode, priority, ttlMs);
    }

    @Override
    public void publish(Message message) throws JMSException {
        send(message);
    }

    @Override
    public void publish(Message message, int mode, int priority, long ttlMs) throws JMSException {
        send(message, mode, priority, ttlMs);
    }

    @Override
    public void publish(Topic topic, Message message) throws JMSException {
        send(topic, message);
    }

    @Override
    public void publish(Topic topic, Message message, int mode, int priority, long ttlMs) throws JMSException {
        send(topic, message, mode, priority, ttlMs);
    }

    @Override
    public Destination getDestination() throws JMSException {
        handle.checkOpen();
        return destination;
    }

    @Override
    public Queue getQueue() throws JMSException {
        return (Queue) getDestination();
    }

    @Override
    public Topic getTopic() throws JMSException {
        return (Topic) getDestination();
    }

    private SendSettings settings() throws JMSException {
        handle.checkOpen();
        return settings;
    }

    @Override
    public int getDeliveryMode() throws JMSException {
        return settings().getDeliveryMode();
    }

    @Override
    public void setDeliveryMode(int value) throws JMSException {
        settings().setDeliveryMode(value);
    }

    @Override
    public int getPriority() throws JMSException {
        return settings().getPriority();
    }

    @Override
    public void setPriority(int value) throws JMSException {
        settings().setPriority(value);
    }

    @Override
    public long getTimeToLive() throws JMSException {
        return settings().getTimeToLive();
    }

    @Override
    public void setTimeToLive(long value) throws JMSException {
        settings().setTimeToLive(value);
    }

    @Override
    public long getDeliveryDelay() throws JMSException {
        return settings().getDeliveryDelay();
    }

    @Override
    public void setDeliveryDelay(long value) throws JMSException {
        settings().setDeliveryDelay(value);
    }

    @Override
    public boolean getDisableMessageID() throws JMSException {
        return settings().getDisableMessageID();
    }

    @Override
    public void setDisableMessageID(boolean value) throws JMSException {
        settings().setDisableMessageID(value);
    }

    @Override
    public boolean getDisableMessageTimestamp() throws JMSException {
        return settings().getDisableMessageTimestamp();
    }

    @Override
    public void setDisableMessageTimestamp(boolean value) throws JMSException {
        settings().setDisableMessageTimestamp(value);
    }
}
