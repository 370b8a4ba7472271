package org.zjms;

import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.LinkedHashMap;
import java.util.Map;

/** Reads the MessagePack that zjms_message_encode writes. The library has checked it, so this does not. */
final class Unpacker {
    static final int EXT_BYTE = 1;
    static final int EXT_SHORT = 2;
    static final int EXT_INT = 3;
    static final int EXT_CHAR = 4;

    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);

    private final byte[] bytes;
    private int at;

    Unpacker(byte[] bytes) {
        this.bytes = bytes;
    }

    /** Takes the next value if it is nil. */
    boolean nil() {
        boolean isNil = peek() == 0xc0;
        at += isNil ? 1 : 0;
        return isNil;
    }

    boolean flag() {
        return take() == 0xc3;
    }

    long integer() {
        int code = take();
        return code < 0xcc || code > 0xd3 ? (byte) code : wideInteger(code);
    }

    private long wideInteger(int code) {
        int width = 1 << (code & 3);
        int unused = code < 0xd0 ? 0 : Long.SIZE - Byte.SIZE * width;
        return unsigned(width) << unused >> unused;
    }

    /** Opens an array or a map, and gives its count. Nil counts as an empty one. */
    int count() {
        int code = take();
        return code == 0xc0 ? 0 : code < 0xa0 ? code & 0x0f : (int) unsigned(2 << (code & 1));
    }

    /** A str or bin, which is not copied. */
    ByteBuffer slice() {
        int size = size();
        return ByteBuffer.wrap(bytes, pass(size), size);
    }

    Map<String, Object> pairs() {
        Map<String, Object> pairs = new LinkedHashMap<>();
        for (int left = count(); left > 0; left--) {
            String name = (String) value();
            Object value = value();
            // Of two equal names the first stays, as it does in C.
            if (!pairs.containsKey(name)) {
                pairs.put(name, value);
            }
        }
        return pairs;
    }

    Object value() {
        int code = peek();
        if (isText(code)) {
            int size = size();
            return new String(bytes, pass(size), size, StandardCharsets.UTF_8);
        } else if (isBinary(code)) {
            int size = size();
            return Values.range(bytes, pass(size), size);
        } else if (isExtension(code)) {
            return extension();
        } else if (code == 0xc2 || code == 0xc3) {
            return flag();
        } else if (code == 0xca) {
            at++;
            return Float.intBitsToFloat((int) unsigned(Float.BYTES));
        } else if (code == 0xcb) {
            at++;
            return Double.longBitsToDouble(unsigned(Double.BYTES));
        }
        return nil() ? null : (Object) integer();
    }

    /** Passes over values of any type, such as those that a later library adds. */
    void skip(long count) {
        for (long left = count; left > 0; left--) {
            int code = peek();
            if ((code & 0xf0) == 0x80 || code == 0xde || code == 0xdf) {
                left += 2L * count();
            } else if ((code & 0xf0) == 0x90 || code == 0xdc || code == 0xdd) {
                left += count();
            } else {
                value();
            }
        }
    }

    private Object extension() {
        int code = take();
        int size = code >= 0xd4 ? 1 << (code - 0xd4) : (int) unsigned(1 << (code - 0xc7));
        int type = take();
        long bits = unsigned(size);
        return switch (type) {
            case EXT_BYTE -> (Object) (byte) bits;
            case EXT_SHORT -> (Object) (short) bits;
            case EXT_CHAR -> (Object) (char) bits;
            default -> (Object) (int) bits;
        };
    }

    private static boolean isText(int code) {
        return (code & 0xe0) == 0xa0 || (code >= 0xd9 && code <= 0xdb);
    }

    private static boolean isBinary(int code) {
        return code >= 0xc4 && code <= 0xc6;
    }

    private static boolean isExtension(int code) {
        return (code >= 0xd4 && code <= 0xd8) || (code >= 0xc7 && code <= 0xc9);
    }

    /** Passes over content, and gives where it starts. */
    int pass(int size) {
        at += size;
        return at - size;
    }

    /** Opens a str or a bin, and gives its size. */
    int size() {
        int code = take();
        return code < 0xc0 ? code & 0x1f : (int) unsigned(1 << (code - (isBinary(code) ? 0xc4 : 0xd9)));
    }

    /** Takes big-endian bytes. */
    long unsigned(int width) {
        if (width > 0 && width <= Long.BYTES && bytes.length - at >= Long.BYTES) {
            return (long) LONGS.get(bytes, pass(width)) >>> Byte.SIZE * (Long.BYTES - width);
        }
        long bits = 0;
        for (int i = 0; i < width; i++) {
            bits = bits << Byte.SIZE | take();
        }
        return bits;
    }

    private int peek() {
        return bytes[at] & 0xff;
    }

    private int take() {
        return bytes[at++] & 0xff;
    }
}
