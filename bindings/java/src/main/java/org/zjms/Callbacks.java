package org.zjms;

import jakarta.jms.JMSException;
import java.lang.System.Logger.Level;
import java.util.List;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Where the threads of libzjms enter Java. The library knows a receiver only by its number here, so a callback that
 * races the receiver's removal finds nothing, and never a reference that was freed.
 */
final class Callbacks {
    static final System.Logger LOG = System.getLogger("org.zjms");

    /** Each kind of receiver overrides the one method that the library calls on it. */
    abstract static class Receiver {
        /** Application code expects the class loader of the thread that gave it to us. */
        private final ClassLoader loader = Thread.currentThread().getContextClassLoader();

        private final Object connection;
        private Thread lastThread;

        Receiver(Handle owner) {
            connection = owner.tree();
        }

        void onMessage(byte[] encoded) throws JMSException {}

        /** {@code failure} is null for a success. */
        void onCompletion(byte[] envelope, JMSException failure) throws JMSException {}

        void onException(JMSException failure) {}
    }

    private interface Delivery {
        void to(Receiver receiver) throws JMSException;
    }

    private static final Map<Long, Receiver> RECEIVERS = new ConcurrentHashMap<>();
    private static final AtomicLong LAST_NUMBER = new AtomicLong();
    /** The connection that each of the library's threads serves. */
    private static final Map<Thread, Object> THREADS = new WeakHashMap<>();

    private Callbacks() {}

    /** The threads that have run the listeners of a connection, which is given as its {@link Handle#tree}. */
    static List<Thread> threadsOf(Object connection) {
        synchronized (THREADS) {
            return THREADS.entrySet().stream()
                    .filter(entry -> entry.getValue() == connection)
                    .map(Map.Entry::getKey)
                    .toList();
        }
    }

    static long add(Receiver receiver) {
        long number = LAST_NUMBER.incrementAndGet();
        RECEIVERS.put(number, receiver);
        return number;
    }

    static void remove(long number) {
        RECEIVERS.remove(number);
    }

    static Throwable failure(int code, byte[] detail) {
        return Errors.of(code, Texts.decode(detail));
    }

    static boolean onMessage(long number, byte[] encoded) {
        return deliver(RECEIVERS.get(number), "message", found -> found.onMessage(encoded));
    }

    static void onCompletion(long number, byte[] envelope, int code, byte[] detail) {
        JMSException failure = code == 0 ? null : Errors.of(code, Texts.decode(detail));
        deliver(RECEIVERS.remove(number), "completion", found -> found.onCompletion(envelope, failure));
    }

    static void onException(long number, int code, byte[] detail) {
        deliver(RECEIVERS.get(number), "exception", found -> found.onException(Errors.of(code, Texts.decode(detail))));
    }

    private static boolean deliver(Receiver receiver, String kind, Delivery delivery) {
        if (receiver == null) {
            return false;
        }
        Thread thread = Thread.currentThread();
        if (receiver.lastThread != thread) {
            receiver.lastThread = thread;
            synchronized (THREADS) {
                THREADS.put(thread, receiver.connection);
            }
        }
        thread.setContextClassLoader(receiver.loader);
        boolean isHandled = tolerate(kind, () -> delivery.to(receiver));
        // An interrupt was meant for this callback, and not for the next.
        Thread.interrupted();
        return isHandled;
    }

    /** Runs one of the application's listeners. Gives false, and logs why, if it throws. */
    static boolean tolerate(String kind, Errors.Action call) {
        try {
            call.run();
            return true;
        } catch (Throwable e) {
            LOG.log(Level.WARNING, "The application's " + kind + " listener failed", e);
            return false;
        }
    }
}
