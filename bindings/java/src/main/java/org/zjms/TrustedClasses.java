package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InvalidObjectException;
import java.io.ObjectInputFilter;
import java.io.ObjectInputStream;
import java.io.ObjectStreamClass;
import java.io.Serializable;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.stream.Collectors;

/** The classes that a received ObjectMessage may hold. Any sender chooses those bytes, so the rest are refused. */
final class TrustedClasses {
    static final String PROPERTY = "org.zjms.trustedClasses";

    /** For bytes that this process made itself. */
    static final TrustedClasses ALL = new TrustedClasses(info -> ObjectInputFilter.Status.ALLOWED, false);

    /** Values and plain collections, none of which runs code of the sender's choosing when it is read. */
    private static final String ALWAYS = "java.math.*;java.time.*;java.sql.Date;java.sql.Time;java.sql.Timestamp;"
            + inPackage(
                    "java.lang",
                    "Object Number Enum String StringBuffer StringBuilder Boolean Character Byte Short Integer Long Float Double")
            + inPackage(
                    "java.util",
                    "ArrayList LinkedList ArrayDeque Vector Stack HashMap LinkedHashMap TreeMap Hashtable Properties")
            + inPackage(
                    "java.util",
                    "HashSet LinkedHashSet TreeSet Map$Entry Date UUID Locale Currency BitSet Arrays$ArrayList")
            + inPackage(
                    "java.util",
                    "CollSer ImmutableCollections$* Collections$Empty* Collections$Singleton* Collections$Unmodifiable*");

    /** Reading takes stack for each level. */
    private static final String DEPTH_LIMIT = "maxdepth=20;";

    private static final ObjectInputFilter ONLY_ALWAYS = ObjectInputFilter.Config.createFilter(ALWAYS + "!*");

    /** A step of reading costs at most about the square of the body's weight, which up to here is soon done. */
    private static final long HARMLESS_WEIGHT = 10_000;

    private static final String TOO_DEEP =
            "cannot deserialize the body: it is nested too deeply, or a collection in it holds itself";

    private final ObjectInputFilter filter;
    private final boolean hasPatterns;

    private TrustedClasses(ObjectInputFilter filter, boolean hasPatterns) {
        this.filter = filter;
        this.hasPatterns = hasPatterns;
    }

    /** {@code patterns} are those of jdk.serialFilter, and may be separated by commas too. Null adds none. */
    static TrustedClasses of(String patterns) throws JMSException {
        String added = patterns == null ? "" : String.join(";", patterns.strip().split("[;,\\s]+"));
        try {
            // Of two limits the later counts, and of two patterns the earlier.
            return new TrustedClasses(
                    ObjectInputFilter.Config.createFilter(DEPTH_LIMIT + added + ";" + ALWAYS + "!*"), !added.isEmpty());
        } catch (IllegalArgumentException e) {
            throw Errors.withCause(Errors.of(Errors.Code.ECONFIG, "trustedClasses is wrong: " + e.getMessage()), e);
        }
    }

    private static String inPackage(String name, String classes) {
        return Arrays.stream(classes.split(" "))
                .map(each -> name + "." + each + ";")
                .collect(Collectors.joining());
    }

    Serializable deserialize(ByteBuffer bytes) throws MessageFormatException {
        if (this == ALL) {
            return read(bytes, null);
        }
        ReadBudget budget = new ReadBudget(bytes.remaining());
        StreamWeight weight;
        try {
            weight = StreamWeight.of(bytes);
        } catch (IOException e) {
            throw ReadBudget.refusal(e.getMessage(), e);
        } catch (StackOverflowError e) {
            throw new MessageFormatException(TOO_DEEP);
        }
        Check check = new Check(budget, weight);
        // An application's classes may need their caller's thread, for its locks or its thread-local values.
        boolean mayLeaveThread = !hasPatterns || weight.hasOnlyJdkClasses();
        return mayLeaveThread && weight.heaviest() > HARMLESS_WEIGHT
                ? budget.enforceOn(() -> read(bytes, check))
                : read(bytes, check);
    }

    /** {@code check} is null for no limits. */
    private static Serializable read(ByteBuffer bytes, Check check) throws MessageFormatException {
        try (ObjectInputStream in = new ContextInputStream(
                new ByteArrayInputStream(bytes.array(), bytes.position(), bytes.remaining()), check)) {
            if (check != null) {
                // A filter that the JVM was given still applies.
                in.setObjectInputFilter(ObjectInputFilter.merge(check, in.getObjectInputFilter()));
            }
            return (Serializable) in.readObject();
        } catch (IOException | ClassNotFoundException | RuntimeException e) {
            throw ReadBudget.refusal(check == null || check.refusal == null ? e.toString() : check.refusal, e);
        } catch (StackOverflowError e) {
            // The depth limit does not see a collection that holds itself, whose hash code has no end.
            throw new MessageFormatException(TOO_DEEP);
        }
    }

    private final class Check implements ObjectInputFilter {
        private final ReadBudget budget;
        private final StreamWeight weight;
        /** Such a class may refer back to what holds it, or write itself in a way that cannot be weighed. */
        private boolean hasAddedClass;

        private String refusal;

        Check(ReadBudget budget, StreamWeight weight) {
            this.budget = budget;
            this.weight = weight;
        }

        @Override
        public Status checkInput(FilterInfo info) {
            String excess = budget.excess(info.arrayLength());
            if (excess == null && !hasAddedClass) {
                excess = weight.doubtAfter(info.streamBytes());
            }
            if (excess != null) {
                refusal = excess;
                return Status.REJECTED;
            }
            hasAddedClass = hasAddedClass || (hasPatterns && ONLY_ALWAYS.checkInput(info) == Status.REJECTED);
            Status status = filter.checkInput(info);
            if (status == Status.REJECTED && refusal == null) {
                String what = info.serialClass() == null
                        ? "an object"
                        : info.serialClass().getTypeName();
                refusal = what + " at depth " + info.depth() + " is not trusted; allow it, or a larger maxdepth=N, in"
                        + " the factory's trustedClasses or in the system property " + PROPERTY;
            }
            return status;
        }
    }

    /** Finds the application's classes when a container has loaded this jar apart from them. */
    private static final class ContextInputStream extends ObjectInputStream {
        private final Check check;

        ContextInputStream(InputStream in, Check check) throws IOException {
            super(in);
            this.check = check;
            enableResolveObject(check != null);
        }

        /** A filter is not asked about strings, so the time is checked here too. */
        @Override
        protected Object resolveObject(Object object) throws IOException {
            String excess = check.budget.excess(0);
            if (excess != null) {
                check.refusal = excess;
                throw new InvalidObjectException(excess);
            }
            return object;
        }

        @Override
        protected Class<?> resolveClass(ObjectStreamClass description) throws IOException, ClassNotFoundException {
            try {
                return Class.forName(
                        description.getName(), false, Thread.currentThread().getContextClassLoader());
            } catch (ClassNotFoundException e) {
                return super.resolveClass(description);
            }
        }
    }
}
