package org.zjms;

import jakarta.jms.JMSException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Closing waits for listeners, and System.exit waits for shutdown hooks. So a hook that closes a connection must not
 * wait for a listener that has called System.exit.
 */
final class Shutdown {
    private static final long LOOK_MS = 50;
    private static final Thread NO_HOOK = new Thread(null, null, "zjms-no-hook", 0, false);

    private Shutdown() {}

    /**
     * Makes a call that waits for a connection's listeners. If only listeners that are exiting hold it up, this returns
     * without it, and the library flushes the connection as the process ends.
     */
    static void awaitListeners(Object connection, Errors.Action call) throws JMSException {
        // The library must see for itself that a listener is the caller.
        if (!hasBegun() || Callbacks.threadsOf(connection).contains(Thread.currentThread())) {
            call.run();
            return;
        }
        FutureTask<Void> task = new FutureTask<>(() -> {
            call.run();
            return null;
        });
        Thread thread = new Thread(task, "zjms-closing");
        thread.setDaemon(true);
        thread.start();
        boolean isInterrupted = false;
        try {
            do {
                isInterrupted |= Thread.interrupted();
            } while (!awaitBriefly(task) && !areOnlyExiting(Callbacks.threadsOf(connection)));
        } finally {
            if (isInterrupted) {
                Thread.currentThread().interrupt();
            }
        }
    }

    private static boolean hasBegun() {
        try {
            Runtime.getRuntime().removeShutdownHook(NO_HOOK);
            return false;
        } catch (IllegalStateException e) {
            return true;
        }
    }

    private static boolean awaitBriefly(FutureTask<Void> task) throws JMSException {
        try {
            task.get(LOOK_MS, TimeUnit.MILLISECONDS);
            return true;
        } catch (TimeoutException e) {
            return false;
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            return false;
        } catch (ExecutionException e) {
            if (e.getCause() instanceof JMSException failure) {
                throw failure;
            }
            throw Errors.withCause(new JMSException("closing failed: " + e.getCause()), e);
        }
    }

    /** Whether some of the threads run a listener, and all of those are in System.exit. */
    private static boolean areOnlyExiting(List<Thread> threads) {
        List<StackTraceElement[]> running = threads.stream()
                .map(Thread::getStackTrace)
                .filter(stack -> isIn(stack, Callbacks.class, "deliver"))
                .toList();
        return !running.isEmpty() && running.stream().allMatch(stack -> isIn(stack, Runtime.class, "exit"));
    }

    private static boolean isIn(StackTraceElement[] stack, Class<?> type, String method) {
        return Arrays.stream(stack)
                .anyMatch(frame -> frame.getClassName().equals(type.getName())
                        && frame.getMethodName().equals(method));
    }
}
