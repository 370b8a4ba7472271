package org.zjms;

import java.io.InvalidObjectException;
import java.util.Collection;
import java.util.IdentityHashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;

/**
 * Bounds the memory and time that deserializing one body can take. Reading a set or a map hashes its members, and a few
 * hundred bytes of collections that share their members can make one hash take hours. So each collection is weighed as
 * soon as it is complete, which bounds each hash, and the clock bounds their number.
 */
final class ReadBudget {
    /** A hash table may have this many more slots than its stream has bytes. */
    private static final int SLOTS_FOR_EACH_BYTE = 8;

    private static final long BASE_WEIGHT = 10_000_000;
    private static final long BASE_TIME_NS = TimeUnit.SECONDS.toNanos(20);
    private static final long NS_FOR_EACH_BYTE = 1000;

    private final long size;
    private final long startedNs = System.nanoTime();
    /** How many objects a hash of each complete collection visits. */
    private final Map<Object, Long> weights = new IdentityHashMap<>();
    /** An application's objects often refer back to a collection that holds them, and is still being read. */
    private boolean allowsCycles;

    ReadBudget(long size) {
        this.size = size;
    }

    /** Why reading must stop before the next object or array, or null. */
    String excess(long arrayLength) {
        if (arrayLength > SLOTS_FOR_EACH_BYTE * size) {
            return "it claims an array of " + arrayLength + " elements in " + size + " bytes";
        }
        long limitNs = BASE_TIME_NS + NS_FOR_EACH_BYTE * size;
        return System.nanoTime() - startedNs > limitNs
                ? "its " + size + " bytes were not read within " + TimeUnit.NANOSECONDS.toSeconds(limitNs) + " s"
                : null;
    }

    void noteClass(Class<?> type) {
        ClassLoader loader = type.getClassLoader();
        allowsCycles |= loader != null && loader != ClassLoader.getPlatformClassLoader();
    }

    void weigh(Object complete) throws InvalidObjectException {
        if (!isCollection(complete)) {
            return;
        }
        long weight;
        try {
            weight = complete instanceof Map<?, ?> map
                    ? weightOf(map.keySet()) + weightOf(map.values())
                    : weightOf((Collection<?>) complete);
        } catch (RuntimeException e) {
            // It is a view of a collection that is still being read.
            weight = weightOfIncomplete();
        }
        if (weight > BASE_WEIGHT + size) {
            throw new InvalidObjectException(
                    "its collections share their members, and stand for " + weight + " objects in " + size + " bytes");
        }
        weights.put(complete, weight);
    }

    /** An application's own collection may load its members lazily, so it is not looked into. */
    private static boolean isCollection(Object object) {
        return (object instanceof Collection || object instanceof Map)
                && object.getClass().getClassLoader() == null;
    }

    private long weightOf(Collection<?> members) throws InvalidObjectException {
        long total = 1;
        for (Object member : members) {
            Long weight = isCollection(member) ? weights.get(member) : Long.valueOf(1);
            total += weight == null ? weightOfIncomplete() : weight;
        }
        return total;
    }

    private long weightOfIncomplete() throws InvalidObjectException {
        if (!allowsCycles) {
            throw new InvalidObjectException("a collection in it holds itself");
        }
        return 1;
    }
}
