package org.zjms;

import jakarta.jms.MessageFormatException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/** Bounds the memory and time that deserializing one body can take. */
final class ReadBudget {
    interface Read<T> {
        T read() throws MessageFormatException;
    }

    /** A hash table may have this many more slots than its stream has bytes. */
    private static final int SLOTS_FOR_EACH_BYTE = 8;

    private static final long BASE_TIME_NS = TimeUnit.SECONDS.toNanos(20);
    private static final long NS_FOR_EACH_BYTE = 1000;

    private final long size;
    private final long limitNs;
    private final long startedNs = System.nanoTime();

    ReadBudget(long size) {
        this(size, BASE_TIME_NS + NS_FOR_EACH_BYTE * size);
    }

    ReadBudget(long size, long limitNs) {
        this.size = size;
        this.limitNs = limitNs;
    }

    /** Why reading must stop before the next object or array, or null. */
    String excess(long arrayLength) {
        if (arrayLength > SLOTS_FOR_EACH_BYTE * size) {
            return "it claims an array of " + arrayLength + " elements in " + size + " bytes";
        }
        return System.nanoTime() - startedNs > limitNs ? lateness() : null;
    }

    private String lateness() {
        return "its " + size + " bytes were not read within the limit of " + TimeUnit.NANOSECONDS.toSeconds(limitNs)
                + " s";
    }

    /**
     * Reads on another thread, so that the limit holds even within a step that nothing can interrupt, such as building a
     * set whose members have equal hash codes. That thread ends after the step.
     */
    <T> T enforceOn(Read<T> reading) throws MessageFormatException {
        CompletableFuture<T> result = new CompletableFuture<>();
        Thread thread = new Thread(
                () -> {
                    try {
                        result.complete(reading.read());
                    } catch (MessageFormatException | RuntimeException | Error e) {
                        result.completeExceptionally(e);
                    }
                },
                "zjms-deserializer");
        thread.setDaemon(true);
        thread.start();
        try {
            return result.orTimeout(limitNs, TimeUnit.NANOSECONDS).join();
        } catch (CompletionException e) {
            if (e.getCause() instanceof Error error) {
                throw error;
            }
            if (e.getCause() instanceof MessageFormatException refusal) {
                throw refusal;
            }
            throw refusal(e.getCause() instanceof TimeoutException ? lateness() : e.getMessage(), e);
        }
    }

    static MessageFormatException refusal(String reason, Exception cause) {
        return Errors.withCause(new MessageFormatException("cannot deserialize the body: " + reason), cause);
    }
}
