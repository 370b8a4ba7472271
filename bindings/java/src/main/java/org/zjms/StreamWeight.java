package org.zjms;

import static java.io.ObjectStreamConstants.SC_BLOCK_DATA;
import static java.io.ObjectStreamConstants.SC_EXTERNALIZABLE;
import static java.io.ObjectStreamConstants.SC_WRITE_METHOD;
import static java.io.ObjectStreamConstants.TC_ARRAY;
import static java.io.ObjectStreamConstants.TC_BLOCKDATA;
import static java.io.ObjectStreamConstants.TC_BLOCKDATALONG;
import static java.io.ObjectStreamConstants.TC_CLASS;
import static java.io.ObjectStreamConstants.TC_CLASSDESC;
import static java.io.ObjectStreamConstants.TC_ENDBLOCKDATA;
import static java.io.ObjectStreamConstants.TC_ENUM;
import static java.io.ObjectStreamConstants.TC_LONGSTRING;
import static java.io.ObjectStreamConstants.TC_NULL;
import static java.io.ObjectStreamConstants.TC_OBJECT;
import static java.io.ObjectStreamConstants.TC_PROXYCLASSDESC;
import static java.io.ObjectStreamConstants.TC_REFERENCE;
import static java.io.ObjectStreamConstants.TC_STRING;
import static java.io.ObjectStreamConstants.baseWireHandle;

import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.io.InvalidObjectException;
import java.io.StreamCorruptedException;
import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Weighs a serialized body without making any of its objects. An object's weight is how many objects its hash code may
 * visit, with a shared one counted each time. The limits of an ObjectInputFilter cannot bound that: a filter is not told
 * what a back reference stands for, and sixty lists that each hold the one before twice are only two deep.
 */
final class StreamWeight {
    private static final long BASE_LIMIT = 10_000_000;
    /** Long strings and numbers take longer to hash and compare, so this much of one counts as an object. */
    private static final int BYTES_FOR_EACH_OBJECT = 1024;

    private static final int MOST_SUPERCLASSES = 100;
    private static final int HEADER_SIZE = 4;

    private record Description(
            String name, int flags, int primitiveSize, int objectCount, Description parent, int superclasses) {}

    private final ByteBuffer in;
    private final long limit;
    /** For each handle its description or its weight, and null while it is being read. */
    private final List<Object> handles = new ArrayList<>();

    private long heaviest;
    private boolean hasOnlyJdkClasses = true;
    private String doubt;
    private int doubtOffset;

    private StreamWeight(ByteBuffer body) {
        in = body.slice();
        limit = BASE_LIMIT + in.remaining();
    }

    /** Throws if an object is past the limit. */
    static StreamWeight of(ByteBuffer body) throws IOException {
        StreamWeight weight = new StreamWeight(body);
        try {
            weight.skip(HEADER_SIZE);
            weight.readValue();
        } catch (InvalidObjectException e) {
            throw e;
        } catch (IOException | BufferUnderflowException e) {
            weight.noteDoubt("it does not follow the grammar of Java's serialization");
        }
        return weight;
    }

    long heaviest() {
        return heaviest;
    }

    boolean hasOnlyJdkClasses() {
        return hasOnlyJdkClasses;
    }

    /** Why the weights no longer hold once this many bytes have been read, or null. */
    String doubtAfter(long offset) {
        return offset >= doubtOffset ? doubt : null;
    }

    private void noteDoubt(String reason) {
        if (doubt == null) {
            doubt = reason;
            doubtOffset = in.position();
        }
    }

    private long readValue() throws IOException {
        byte tag = in.get();
        return switch (tag) {
            case TC_NULL -> 1;
            case TC_REFERENCE -> weightOf(readReference());
            case TC_STRING -> finish(newHandle(), 1 + skip(in.getChar()));
            case TC_LONGSTRING -> finish(newHandle(), 1 + skip(in.getLong()));
            case TC_OBJECT, TC_ARRAY, TC_ENUM, TC_CLASS -> readInstance(tag);
            default -> weightOf(readNewDescription(tag));
        };
    }

    private long weightOf(Object handled) {
        if (handled == null) {
            noteDoubt("an object in it holds itself");
        }
        return handled instanceof Long weight ? weight : 1;
    }

    private long readInstance(byte tag) throws IOException {
        Description type = readDescription();
        require(type != null);
        int handle = newHandle();
        long members =
                switch (tag) {
                    case TC_OBJECT -> (type.flags & SC_EXTERNALIZABLE) == 0
                            ? readFields(type, type)
                            : readExternal(type);
                    case TC_ARRAY -> readElements(type.name);
                    case TC_ENUM -> readValue();
                    default -> 0;
                };
        // An application's objects often share much, and their hash codes seldom visit it.
        boolean isOfJdk = tag == TC_ARRAY || type.name.startsWith("java.");
        hasOnlyJdkClasses &= isOfJdk;
        return finish(handle, isOfJdk ? 1 + members : 1);
    }

    private long readFields(Description type, Description part) throws IOException {
        long total = part.parent == null ? 0 : readFields(type, part.parent);
        skip(part.primitiveSize);
        // A view has its collection in several fields, and each of its methods uses one.
        boolean isView = type.name.startsWith("java.util.Collections$Unmodifiable");
        for (int i = 0; i < part.objectCount; i++) {
            total = isView ? Math.max(total, readValue()) : total + readValue();
        }
        return (part.flags & SC_WRITE_METHOD) == 0 ? total : total + readCustomData();
    }

    private long readExternal(Description type) throws IOException {
        require((type.flags & SC_BLOCK_DATA) != 0);
        return readCustomData();
    }

    private long readElements(String arrayName) throws IOException {
        int length = in.getInt();
        int size = arrayName.length() == 2 ? primitiveSize(arrayName.charAt(1)) : 0;
        long total = skip((long) length * size);
        for (int i = 0; i < length && size == 0; i++) {
            total += readValue();
        }
        return total;
    }

    private long readCustomData() throws IOException {
        long total = 0;
        for (byte tag = in.get(); tag != TC_ENDBLOCKDATA; tag = in.get()) {
            if (tag == TC_BLOCKDATA || tag == TC_BLOCKDATALONG) {
                total += skip(tag == TC_BLOCKDATA ? Byte.toUnsignedInt(in.get()) : in.getInt());
            } else {
                in.position(in.position() - 1);
                total += readValue();
            }
        }
        return total;
    }

    private Description readDescription() throws IOException {
        byte tag = in.get();
        if (tag != TC_REFERENCE) {
            return tag == TC_NULL ? null : readNewDescription(tag);
        }
        if (readReference() instanceof Description known) {
            return known;
        }
        throw new StreamCorruptedException();
    }

    private Description readNewDescription(byte tag) throws IOException {
        require(tag == TC_CLASSDESC || tag == TC_PROXYCLASSDESC);
        int handle = newHandle();
        String name = "";
        int flags = 0;
        int primitiveSize = 0;
        int objectCount = 0;
        if (tag == TC_PROXYCLASSDESC) {
            for (int interfaces = in.getInt(); interfaces > 0; interfaces--) {
                skip(in.getChar());
            }
        } else {
            name = readName();
            skip(Long.BYTES);
            flags = in.get();
            for (int fields = in.getShort(); fields > 0; fields--) {
                int size = primitiveSize((char) in.get());
                skip(in.getChar());
                primitiveSize += size;
                if (size == 0) {
                    objectCount++;
                    readValue(); // the name of its type
                }
            }
        }
        readCustomData();
        Description parent = readDescription();
        int superclasses = parent == null ? 0 : parent.superclasses + 1;
        require(superclasses <= MOST_SUPERCLASSES);
        Description description = new Description(name, flags, primitiveSize, objectCount, parent, superclasses);
        handles.set(handle, description);
        return description;
    }

    private String readName() throws IOException {
        int start = in.position();
        skip(in.getChar());
        return new DataInputStream(
                        new ByteArrayInputStream(in.array(), in.arrayOffset() + start, in.position() - start))
                .readUTF();
    }

    /** 0 for an object. */
    private static int primitiveSize(char typeCode) {
        return switch (typeCode) {
            case 'B', 'Z' -> Byte.BYTES;
            case 'C', 'S' -> Short.BYTES;
            case 'I', 'F' -> Integer.BYTES;
            case 'J', 'D' -> Long.BYTES;
            default -> 0;
        };
    }

    private Object readReference() throws IOException {
        int handle = in.getInt() - baseWireHandle;
        require(handle >= 0 && handle < handles.size());
        return handles.get(handle);
    }

    private int newHandle() {
        handles.add(null);
        return handles.size() - 1;
    }

    private long finish(int handle, long weight) throws InvalidObjectException {
        if (weight > limit) {
            throw new InvalidObjectException("its collections share their members, and stand for " + weight
                    + " objects, past the limit of " + limit + " for a body of " + in.limit() + " bytes");
        }
        heaviest = Math.max(heaviest, weight);
        handles.set(handle, weight);
        return weight;
    }

    /** Gives the weight of those bytes. */
    private long skip(long size) throws IOException {
        require(size >= 0 && size <= in.remaining());
        in.position(in.position() + (int) size);
        return size / BYTES_FOR_EACH_OBJECT;
    }

    private static void require(boolean isWellFormed) throws StreamCorruptedException {
        if (!isWellFormed) {
            throw new StreamCorruptedException();
        }
    }
}
