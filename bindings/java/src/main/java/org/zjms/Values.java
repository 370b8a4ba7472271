package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import java.util.Arrays;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The types that properties, map entries and stream fields may have, and how each reads as another. */
final class Values {
    private static final int MAX_KNOWN_NAMES = 4096;
    /** Names that the library has accepted, so that a program's usual ones cost no native call. */
    private static final Set<String> KNOWN_NAMES = ConcurrentHashMap.newKeySet();

    private Values() {}

    static void checkPropertyName(String name) {
        if (name != null && KNOWN_NAMES.contains(name)) {
            return;
        }
        try {
            Native.checkPropertyName(Texts.argument(name, Errors.Code.EINVAL));
        } catch (JMSException e) {
            throw new IllegalArgumentException(e.getMessage(), e);
        }
        if (KNOWN_NAMES.size() < MAX_KNOWN_NAMES) {
            KNOWN_NAMES.add(name);
        }
    }

    static Object checkProperty(Object value) throws MessageFormatException {
        if (value == null
                || value instanceof String
                || value instanceof Integer
                || value instanceof Long
                || value instanceof Double
                || value instanceof Boolean
                || value instanceof Float
                || value instanceof Short
                || value instanceof Byte) {
            return value;
        }
        throw new MessageFormatException("a message cannot hold a "
                + value.getClass().getTypeName() + " there: use a string or a boxed primitive");
    }

    /** Gives what to keep, which for an array is a copy. */
    static Object checkBodyValue(Object value) throws MessageFormatException {
        return value instanceof byte[] || value instanceof Character ? copy(value) : checkProperty(value);
    }

    static Object copy(Object value) {
        return value instanceof byte[] bytes ? bytes.clone() : value;
    }

    static byte[] range(byte[] bytes, int offset, int length) {
        Objects.checkFromIndexSize(offset, length, bytes.length);
        return Arrays.copyOfRange(bytes, offset, offset + length);
    }

    static boolean toBoolean(Object value) throws MessageFormatException {
        return value instanceof Boolean flag ? flag : Boolean.parseBoolean(text(value, "boolean"));
    }

    static byte toByte(Object value) throws MessageFormatException {
        return value instanceof Byte number ? number : Byte.parseByte(text(value, "byte"));
    }

    static short toShort(Object value) throws MessageFormatException {
        return value instanceof Short || value instanceof Byte
                ? ((Number) value).shortValue()
                : Short.parseShort(text(value, "short"));
    }

    static int toInt(Object value) throws MessageFormatException {
        return fitsInt(value) ? ((Number) value).intValue() : Integer.parseInt(text(value, "int"));
    }

    static long toLong(Object value) throws MessageFormatException {
        return value instanceof Long || fitsInt(value)
                ? ((Number) value).longValue()
                : Long.parseLong(text(value, "long"));
    }

    static float toFloat(Object value) throws MessageFormatException {
        return value instanceof Float number ? number : Float.parseFloat(text(value, "float"));
    }

    static double toDouble(Object value) throws MessageFormatException {
        return value instanceof Double || value instanceof Float
                ? ((Number) value).doubleValue()
                : Double.parseDouble(text(value, "double"));
    }

    static char toChar(Object value) throws MessageFormatException {
        if (value == null) {
            throw new NullPointerException("a null cannot be read as a char");
        }
        if (value instanceof Character unit) {
            return unit;
        }
        throw mismatch(value, "char");
    }

    static String toText(Object value) throws MessageFormatException {
        if (value instanceof byte[]) {
            throw mismatch(value, "String");
        }
        return value == null ? null : value.toString();
    }

    /** The array is not copied. */
    static byte[] toBytes(Object value) throws MessageFormatException {
        if (value == null || value instanceof byte[]) {
            return (byte[]) value;
        }
        throw mismatch(value, "byte[]");
    }

    private static boolean fitsInt(Object value) {
        return value instanceof Integer || value instanceof Short || value instanceof Byte;
    }

    private static String text(Object value, String wanted) throws MessageFormatException {
        if (value == null || value instanceof String) {
            return (String) value;
        }
        throw mismatch(value, wanted);
    }

    private static MessageFormatException mismatch(Object value, String wanted) {
        return new MessageFormatException(
                "a value of type " + value.getClass().getSimpleName() + " cannot be read as " + wanted);
    }
}
