package org.zjms;

import jakarta.jms.JMSException;
import java.util.Arrays;
import java.util.Map;

/** Writes the MessagePack that zjms_message_decode reads. */
final class Packer {
    private static final int MAX_SIZE = Integer.MAX_VALUE - 16;
    /** Room for what usually follows a body. */
    private static final int SPARE_SIZE = 64;

    private byte[] bytes = new byte[256];
    private int size;

    byte[] bytes() {
        return bytes;
    }

    int size() {
        return size;
    }

    void array(int count) throws JMSException {
        head(0xdd, count, Integer.BYTES);
    }

    void map(int count) throws JMSException {
        head(0xdf, count, Integer.BYTES);
    }

    void pairs(Map<String, Object> pairs) throws JMSException {
        map(pairs.size());
        for (Map.Entry<String, Object> pair : pairs.entrySet()) {
            value(pair.getKey());
            value(pair.getValue());
        }
    }

    /** For a number from 0 to 127. */
    void tag(int number) throws JMSException {
        head(number, 0, 0);
    }

    void binary(byte[] data, int offset, int length) throws JMSException {
        head(0xc6, length, Integer.BYTES);
        append(data, offset, length);
    }

    /** Takes whatever {@link Values#checkBodyValue} accepts. */
    void value(Object value) throws JMSException {
        if (value instanceof String text) {
            byte[] encoded = Texts.encode(text, Errors.Code.EFORMAT);
            head(0xdb, encoded.length, Integer.BYTES);
            append(encoded, 0, encoded.length);
        } else if (value instanceof Integer number) {
            extension(0xd6, Unpacker.EXT_INT, number, Integer.BYTES);
        } else if (value instanceof Long number) {
            head(0xd3, number, Long.BYTES);
        } else if (value instanceof Double number) {
            head(0xcb, Double.doubleToRawLongBits(number), Double.BYTES);
        } else if (value instanceof Boolean flag) {
            tag(flag ? 0xc3 : 0xc2);
        } else if (value instanceof byte[] data) {
            binary(data, 0, data.length);
        } else if (value instanceof Float number) {
            head(0xca, Float.floatToRawIntBits(number), Float.BYTES);
        } else if (value instanceof Short number) {
            extension(0xd5, Unpacker.EXT_SHORT, number, Short.BYTES);
        } else if (value instanceof Byte number) {
            extension(0xd4, Unpacker.EXT_BYTE, number, Byte.BYTES);
        } else if (value instanceof Character unit) {
            extension(0xd5, Unpacker.EXT_CHAR, unit, Character.BYTES);
        } else {
            tag(0xc0);
        }
    }

    private void extension(int code, int type, long bits, int width) throws JMSException {
        tag(code);
        head(type, bits, width);
    }

    private void head(int code, long bits, int width) throws JMSException {
        reserve(1 + width);
        bytes[size++] = (byte) code;
        for (int shift = Byte.SIZE * (width - 1); shift >= 0; shift -= Byte.SIZE) {
            bytes[size++] = (byte) (bits >> shift);
        }
    }

    private void append(byte[] data, int offset, int length) throws JMSException {
        reserve(length);
        System.arraycopy(data, offset, bytes, size, length);
        size += length;
    }

    private void reserve(int more) throws JMSException {
        long needed = (long) size + more;
        if (needed > MAX_SIZE) {
            throw Errors.of(Errors.Code.ETOOLARGE, "a message must be smaller than 2 GiB");
        }
        if (needed > bytes.length) {
            bytes = Arrays.copyOf(bytes, (int) Math.min(MAX_SIZE, Math.max(needed + SPARE_SIZE, 2L * size)));
        }
    }
}
