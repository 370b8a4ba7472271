package org.zjms;

import jakarta.jms.JMSException;
import java.util.function.Consumer;

/**
 * The functions of libzjms. Call them only after {@link Library#load}, and with pointers that a {@link Handle} keeps
 * alive. Texts are UTF-8.
 */
final class Native {
    static final long FOREVER = -1;
    static final long NO_WAIT = 0;

    private Native() {}

    static native void version(Consumer<byte[]> version);

    static native void jmsxPropertyNames(Consumer<byte[]> names);

    /** Checks a destination, and gives its canonical text. */
    static native byte[] destinationText(byte[] text) throws JMSException;

    static native void checkPropertyName(byte[] name) throws JMSException;

    static native long factoryNew(byte[] path, byte[] entries) throws JMSException;

    static native void factorySetClientId(long factory, byte[] id) throws JMSException;

    static native byte[] factoryClientId(long factory);

    static native byte[] factoryHome(long factory);

    static native void factoryDestroy(long factory);

    static native long connectionNew(long factory, byte[] user, byte[] password) throws JMSException;

    static native void connectionStart(long connection) throws JMSException;

    static native void connectionStop(long connection) throws JMSException;

    static native void connectionClose(long connection) throws JMSException;

    static native void connectionDestroy(long connection);

    static native void connectionSetClientId(long connection, byte[] id) throws JMSException;

    static native byte[] connectionClientId(long connection) throws JMSException;

    static native void connectionSetExceptionListener(long connection, long callback) throws JMSException;

    static native void connectionDeleteTemporary(long connection, byte[] destination) throws JMSException;

    static native long sessionNew(long connection, int mode, boolean isXa) throws JMSException;

    static native void sessionAcknowledge(long session) throws JMSException;

    static native void sessionAcknowledgeDelivery(long session, long tag) throws JMSException;

    static native void sessionRecover(long session) throws JMSException;

    static native void sessionCommit(long session) throws JMSException;

    static native void sessionRollback(long session) throws JMSException;

    static native void sessionFlush(long session) throws JMSException;

    static native void sessionClose(long session) throws JMSException;

    static native void sessionDestroy(long session);

    static native byte[] sessionNewTemporary(long session, boolean isQueue) throws JMSException;

    static native void sessionUnsubscribe(long session, byte[] name) throws JMSException;

    /** Gives true when a branch that was prepared had no work. */
    static native boolean xaStep(long session, int step, int format, byte[] global, byte[] branch, int flag)
            throws JMSException;

    /** Gives three arrays for each branch: its format in the machine's byte order, its global id and its qualifier. */
    static native void xaRecover(long session, Consumer<byte[]> parts) throws JMSException;

    static native void xaSetTimeout(long session, long timeoutMs) throws JMSException;

    static native boolean xaIsSameManager(long session, long other) throws JMSException;

    static native long producerNew(long session, byte[] destination) throws JMSException;

    /** Writes the envelope over {@code content}, which has at least {@link Envelope#CAPACITY} bytes. */
    static native void producerSend(
            long producer,
            byte[] destination,
            byte[] content,
            int size,
            int mode,
            int priority,
            long ttlMs,
            long delayMs,
            long callback)
            throws JMSException;

    static native void producerClose(long producer) throws JMSException;

    static native void producerDestroy(long producer);

    static native long consumerNew(
            long session, int kind, byte[] destination, byte[] name, byte[] selector, boolean noLocal)
            throws JMSException;

    /** Gives null when nothing came. */
    static native byte[] consumerReceive(long consumer, long timeoutMs, boolean isDeferred) throws JMSException;

    static native void consumerSettle(long consumer, boolean isHandled) throws JMSException;

    static native void consumerSetListener(long consumer, long callback) throws JMSException;

    static native void consumerWake(long consumer) throws JMSException;

    static native void consumerClose(long consumer) throws JMSException;

    static native void consumerDestroy(long consumer);

    static native long browserNew(long session, byte[] queue, byte[] selector) throws JMSException;

    /** Gives null when there are no more. */
    static native byte[] browserNext(long browser) throws JMSException;

    static native void browserDestroy(long browser);

    static native long directoryNew(long factory, byte[] entries) throws JMSException;

    static native void directoryDestroy(long directory);

    static native byte[] directoryLookupDestination(long directory, byte[] name) throws JMSException;

    static native long directoryLookupFactory(long directory, byte[] name) throws JMSException;

    static native void directoryBindDestination(long directory, byte[] name, byte[] destination, boolean replaces)
            throws JMSException;

    static native void directoryBindFactory(long directory, byte[] name, byte[] path, boolean replaces)
            throws JMSException;

    static native void directoryUnbind(long directory, byte[] name) throws JMSException;

    /** Gives two texts for each binding: its name and its target. */
    static native void directoryList(long directory, byte[] prefix, Consumer<byte[]> parts) throws JMSException;
}
