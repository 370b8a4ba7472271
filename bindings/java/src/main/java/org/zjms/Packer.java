package org.zjms;

import jakarta.jms.JMSException;
import java.util.Arrays;
import java.util.Map;

/** Writes the MessagePack that zjms_message_decode reads. */
final class Packer {
    private static final int MAX_SIZE = Integer.MAX_VALUE - 16;
    /** Room for what usually follows a body. */
    private static final int SPARE_SIZE = 64;

    /** A larger one is not worth keeping for the next message. */
    private static final int MAX_KEPT_SIZE = 16 << 10;

    private byte[] bytes = new byte[Envelope.CAPACITY];
    private int size;

    byte[] bytes() {
        return bytes;
    }

    int size() {
        return size;
    }

    /** Empties it for the next message, or gives null if it has grown too large to keep. */
    Packer recycle() {
        size = 0;
        return bytes.length <= MAX_KEPT_SIZE ? this : null;
    }

    void array(int count) throws JMSException {
        sized(count, 0x0f, 0x90, 0xdd);
    }

    void map(int count) throws JMSException {
        sized(count, 0x0f, 0x80, 0xdf);
    }

    /** The library reads the short forms fastest. */
    private void sized(int count, int mostInline, int inlineCode, int wideCode) throws JMSException {
        if (count <= mostInline) {
            tag(inlineCode | count);
        } else {
            head(wideCode, count, Integer.BYTES);
        }
    }

    void pairs(Map<String, Object> pairs) throws JMSException {
        map(pairs.size());
        for (Map.Entry<String, Object> pair : pairs.entrySet()) {
            value(pair.getKey());
            value(pair.getValue());
        }
    }

    /** Writes one byte, which by itself is a number from 0 to 127. */
    void tag(int number) throws JMSException {
        reserve(1);
        bytes[size++] = (byte) number;
    }

    void binary(byte[] data, int offset, int length) throws JMSException {
        boolean isShort = length <= 0xff;
        head(isShort ? 0xc4 : 0xc6, length, isShort ? 1 : Integer.BYTES);
        append(data, offset, length);
    }

    /** Takes whatever {@link Values#checkBodyValue} accepts. */
    void value(Object value) throws JMSException {
        if (value instanceof String text) {
            byte[] encoded = Texts.encode(text, Errors.Code.EFORMAT);
            sized(encoded.length, 0x1f, 0xa0, 0xdb);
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
