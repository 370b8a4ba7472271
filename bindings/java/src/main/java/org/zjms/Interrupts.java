package org.zjms;

import jakarta.jms.JMSException;
import java.nio.channels.AsynchronousCloseException;
import java.nio.channels.spi.AbstractInterruptibleChannel;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;

/** Lets {@link Thread#interrupt} end a wait inside native code. The thread's interrupt status is left set. */
final class Interrupts {
    /** Null before Java 21. */
    private static final Class<?> VIRTUAL_THREAD = findVirtualThread();

    private static final ExecutorService WAITERS = Executors.newCachedThreadPool(task -> {
        Thread thread = new Thread(task, "zjms-waiter");
        thread.setDaemon(true);
        return thread;
    });

    private Interrupts() {}

    static boolean isVirtualThread() {
        return Thread.currentThread().getClass() == VIRTUAL_THREAD;
    }

    /** Runs {@code wait}, and has an interrupt call {@code wake}, which must make it return. */
    static <T> T await(Errors.Call<T> wait, Runnable wake) throws JMSException {
        return isVirtualThread() ? awaitElsewhere(wait, wake) : new Hook(wake).await(wait);
    }

    /** A virtual thread that waited in native code would hold its carrier, of which there are few. */
    private static <T> T awaitElsewhere(Errors.Call<T> wait, Runnable wake) throws JMSException {
        Future<T> result = WAITERS.submit(wait::call);
        boolean isInterrupted = false;
        try {
            while (true) {
                try {
                    return result.get();
                } catch (InterruptedException e) {
                    isInterrupted = true;
                    wake.run();
                }
            }
        } catch (ExecutionException e) {
            throw e.getCause() instanceof JMSException failure
                    ? failure
                    : Errors.withCause(new JMSException(e.getMessage()), e.getCause());
        } finally {
            if (isInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static Class<?> findVirtualThread() {
        try {
            return Class.forName("java.lang.VirtualThread", false, null);
        } catch (ClassNotFoundException e) {
            return null;
        }
    }

    /** An interrupt closes the channel that its thread is blocked on, which is the JDK's one hook for this. */
    private static final class Hook extends AbstractInterruptibleChannel {
        private final Runnable wake;

        Hook(Runnable wake) {
            this.wake = wake;
        }

        <T> T await(Errors.Call<T> wait) throws JMSException {
            begin();
            try {
                return wait.call();
            } finally {
                try {
                    end(true);
                } catch (AsynchronousCloseException e) {
                    // A message that came along with the interrupt must still reach the caller.
                    Thread.currentThread().interrupt();
                }
            }
        }

        @Override
        protected void implCloseChannel() {
            wake.run();
        }
    }
}
