package org.zjms;

/**
 * Keeps the JVM running while any message listener is set, so that a program may return from main after it starts its
 * connection. The library's own threads are daemons.
 */
final class KeepAlive {
    private static final Object LOCK = new Object();

    private static int holders;
    private static boolean isRunning;

    private KeepAlive() {}

    static void acquire() {
        synchronized (LOCK) {
            if (!isRunning) {
                Thread thread = new Thread(null, KeepAlive::await, "zjms-keep-alive", 0, false);
                thread.setDaemon(false);
                thread.start();
                isRunning = true;
            }
            holders++;
        }
    }

    static void release() {
        synchronized (LOCK) {
            holders--;
            LOCK.notifyAll();
        }
    }

    private static void await() {
        synchronized (LOCK) {
            try {
                while (holders > 0) {
                    LOCK.wait();
                }
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
            }
            isRunning = false;
        }
    }
}
