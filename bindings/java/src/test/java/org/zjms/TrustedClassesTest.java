package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.sql.Timestamp;
import java.time.DayOfWeek;
import java.time.ZonedDateTime;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.Currency;
import java.util.Date;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Hashtable;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.LinkedList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.Set;
import java.util.Stack;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;
import java.util.Vector;
import java.util.concurrent.Semaphore;
import org.junit.jupiter.api.Test;

/** The limits on reading an ObjectMessage. The crafted bodies are small enough to end even if they are not refused. */
class TrustedClassesTest {
    private static byte[] serialize(Object object) throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        }
        return bytes.toByteArray();
    }

    private static Object copy(Object object, String patterns) throws IOException, JMSException {
        return TrustedClasses.of(patterns).deserialize(ByteBuffer.wrap(serialize(object)));
    }

    private static void assertRefused(Object object, String reason) {
        String detail = assertThrows(MessageFormatException.class, () -> copy(object, null))
                .getMessage();
        assertTrue(detail.contains(reason), detail);
    }

    /** Each level holds the one below twice. They are listed from the bottom, so the stream is only two deep. */
    private static List<Object> doublings(Object bottom, int count) {
        List<Object> levels = new ArrayList<>(List.of(bottom));
        for (int i = 0; i < count; i++) {
            levels.add(new ArrayList<>(Collections.nCopies(2, levels.get(i))));
        }
        return levels;
    }

    private static Object last(List<Object> list) {
        return list.get(list.size() - 1);
    }

    private static List<Object> ofEveryDefaultClass() {
        Map<String, Object> map = Map.of("a", 'b');
        Properties properties = new Properties();
        properties.putAll(map);
        return List.of(
                List.of((byte) 1, (short) 2, 3L, 4f, 5d, true, "x".repeat(70_000), new BigDecimal("1.5")),
                List.of(ZonedDateTime.now(), DayOfWeek.MONDAY, new Date(), new Timestamp(1), new java.sql.Date(1)),
                List.of(UUID.randomUUID(), Locale.UK, Currency.getInstance("GBP"), BitSet.valueOf(new long[] {5})),
                List.of(new HashMap<>(map), new LinkedHashMap<>(map), new TreeMap<>(map), new Hashtable<>(map)),
                List.of(map, properties, new HashSet<>(Set.of(1)), new LinkedHashSet<>(), new TreeSet<>(Set.of(1))),
                List.of(
                        new LinkedList<>(List.of(map)),
                        new Vector<>(List.of(map)),
                        new Stack<>(),
                        Arrays.asList(1, null)),
                List.of(Collections.emptyMap(), Collections.singleton(map), Collections.unmodifiableList(List.of(map))),
                Collections.unmodifiableNavigableMap(new TreeMap<>(map)));
    }

    @Test
    void everyDefaultClassIsRead() throws Exception {
        List<Object> values = ofEveryDefaultClass();
        assertEquals(values, copy(values, null));
        Object[] others = {
            new int[][] {{1}},
            new byte[3000],
            new StringBuilder("a"),
            new StringBuffer("b"),
            new ArrayDeque<>(Set.of(1))
        };
        assertEquals(Arrays.deepToString(others), Arrays.deepToString((Object[]) copy(others, null)));
    }

    @Test
    void largeCollectionsAreRead() throws Exception {
        Map<Integer, Object> rows = new HashMap<>();
        String shared = "x".repeat(10_000);
        for (int i = 0; i < 30_000; i++) {
            rows.put(i, List.of("row " + i, shared));
        }
        Object viewed = rows;
        for (int i = 0; i < 6; i++) {
            viewed = Collections.unmodifiableList(new ArrayList<>(List.of(viewed)));
        }
        assertEquals(viewed, copy(viewed, null));
    }

    @Test
    void aViewOfAnUnfinishedCollectionIsRefused() {
        List<Object> backing = new LinkedList<>();
        List<Object> levels = doublings(Collections.unmodifiableList(backing), 10);
        backing.add(levels.toArray());
        assertRefused(backing, "holds itself");
    }

    @Test
    void anUnfinishedCollectionIsNotHashed() {
        List<Object> unfinished = new LinkedList<>();
        Set<Object> set = new HashSet<>(Set.of(unfinished));
        unfinished.add(new Object[] {set});
        assertRefused(unfinished, "an object in it holds itself");
    }

    @Test
    void sharingIsRefusedPastALimitThatIsNamed() throws Exception {
        assertEquals(21, ((List<?>) copy(doublings("a", 20), null)).size());
        assertRefused(doublings("a", 60), "past the limit of 1000");
        assertRefused(doublings(BigInteger.ONE.shiftLeft(1 << 20), 18), "past the limit of 1013");
    }

    @Test
    void aViewIsWeighedByAllOfItsFields() throws Exception {
        List<Object> light = new ArrayList<>();
        List<Object> heavy = doublings("a", 20);
        List<Object> view = Collections.unmodifiableList(light);
        byte[] bytes = serialize(new Object[] {heavy, new ArrayList<>(Collections.nCopies(10, view)), last(heavy)});
        // The view's second field, which its hash code uses, comes just before the nine other references to the view.
        int referenceSize = 5;
        int lastReference = bytes.length - referenceSize;
        System.arraycopy(bytes, lastReference, bytes, lastReference - 1 - 10 * referenceSize, referenceSize);
        String detail = assertThrows(MessageFormatException.class, () -> TrustedClasses.of(null)
                        .deserialize(ByteBuffer.wrap(bytes)))
                .getMessage();
        assertTrue(detail.contains("past the limit"), detail);
    }

    @Test
    void aStepThatDoesNotEndIsRefusedAtTheTimeLimit() {
        Semaphore end = new Semaphore(0);
        String detail = assertThrows(MessageFormatException.class, () -> new ReadBudget(7, 1).enforceOn(() -> {
                    end.acquireUninterruptibly();
                    return null;
                }))
                .getMessage();
        end.release();
        assertTrue(detail.contains("7 bytes were not read within the limit of 0 s"), detail);
    }

    /** It leaves out its fields, which the grammar does not allow and ObjectInputStream does. */
    private static final class Irregular implements Serializable {
        private static final long serialVersionUID = 1;

        private long number;
        private transient Thread reader;

        private void writeObject(ObjectOutputStream out) throws IOException {
            out.writeByte((int) number);
        }

        private void readObject(ObjectInputStream in) throws IOException {
            number = in.readByte();
            reader = Thread.currentThread();
        }
    }

    private record Row(Object catalog) implements Serializable {}

    @Test
    void anApplicationsClassesMayShareMuchAndAreReadOnTheCallersThread() throws Exception {
        Row row = new Row(last(doublings("a", 15)));
        List<Object> rows = new ArrayList<>(Collections.nCopies(1000, row));
        rows.addAll(List.of(new Irregular(), row));
        List<?> read = (List<?>) copy(rows, "org.zjms.*;maxdepth=50");
        assertSame(Thread.currentThread(), ((Irregular) read.get(1000)).reader);
        assertInstanceOf(Row.class, read.get(1001));
    }

    @Test
    void aDamagedBodyIsRefusedOrWasWeighedWhole() throws Exception {
        byte[] whole = serialize(new ArrayList<>(ofEveryDefaultClass().subList(3, 8)));
        TrustedClasses trusted = TrustedClasses.of(null);
        int accepted = 0;
        Random random = new Random(1);
        for (int round = 0; round < 1000; round++) {
            byte[] bytes = Arrays.copyOf(whole, round % 4 == 0 ? random.nextInt(whole.length) : whole.length);
            for (int changes = random.nextInt(4); changes > 0 && bytes.length > 0; changes--) {
                bytes[random.nextInt(bytes.length)] = (byte) (random.nextBoolean() ? 0x70 + random.nextInt(15) : round);
            }
            try {
                trusted.deserialize(ByteBuffer.wrap(bytes));
            } catch (MessageFormatException e) {
                continue;
            }
            accepted++;
            assertNull(StreamWeight.of(ByteBuffer.wrap(bytes)).doubtAfter(bytes.length), "round " + round);
        }
        assertTrue(accepted > 0);
    }
}
