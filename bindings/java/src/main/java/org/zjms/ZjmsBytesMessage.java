package org.zjms;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Objects;

final class ZjmsBytesMessage extends ZjmsMessage implements BytesMessage {
    private static final int MAX_SIZE = Integer.MAX_VALUE - 16;

    private static final int MIN_CAPACITY = 128;
    /** No use can change it, since it has no room. */
    private static final ByteBuffer EMPTY = ByteBuffer.allocate(0);

    /** The body lies between 0 and the limit. The position is that of the next read. */
    private ByteBuffer bytes = EMPTY;

    @Override
    Kind kind() {
        return Kind.BYTES;
    }

    @Override
    void readBody(Unpacker in) {
        bytes = in.slice().slice();
    }

    @Override
    void writeBody(Packer out) throws JMSException {
        out.binary(bytes.array(), bytes.arrayOffset(), bytes.limit());
    }

    @Override
    void emptyBody() {
        bytes = EMPTY;
    }

    @Override
    Object body() {
        reset();
        return bytes.limit() == 0 ? null : Values.range(bytes.array(), bytes.arrayOffset(), bytes.limit());
    }

    /** Unlike getBody, this does not reset the message. */
    @Override
    @SuppressWarnings("rawtypes")
    public boolean isBodyAssignableTo(Class wanted) {
        return bytes.limit() == 0 || ((Class<?>) wanted).isAssignableFrom(byte[].class);
    }

    @Override
    public void reset() {
        makeBodyReadOnly();
        bytes.rewind();
    }

    @Override
    public long getBodyLength() throws JMSException {
        checkBodyReadable();
        return bytes.limit();
    }

    private ByteBuffer readable(int size) throws JMSException {
        checkBodyReadable();
        if (bytes.remaining() < size) {
            throw new MessageEOFException("the body has " + bytes.remaining() + " bytes left, and not " + size);
        }
        return bytes;
    }

    /** Lengthens the body, and gives it with its position at the new bytes. */
    private ByteBuffer writable(int size) throws JMSException {
        checkBodyWritable();
        int end = bytes.limit();
        if (size > MAX_SIZE - end) {
            throw Errors.of(Errors.Code.ETOOLARGE, "a message's body must be smaller than 2 GiB");
        }
        if (end + size > bytes.capacity()) {
            bytes = ByteBuffer.allocate(
                            (int) Math.min(MAX_SIZE, Math.max(end + size, Math.max(MIN_CAPACITY, 2L * end))))
                    .put(bytes.rewind());
        }
        return bytes.limit(end + size).position(end);
    }

    @Override
    public int readBytes(byte[] buffer) throws JMSException {
        return readBytes(buffer, buffer.length);
    }

    @Override
    public int readBytes(byte[] buffer, int length) throws JMSException {
        checkBodyReadable();
        Objects.checkFromIndexSize(0, length, buffer.length);
        if (!bytes.hasRemaining()) {
            return -1;
        }
        int count = Math.min(length, bytes.remaining());
        bytes.get(buffer, 0, count);
        return count;
    }

    @Override
    public void writeBytes(byte[] value) throws JMSException {
        writeBytes(value, 0, value.length);
    }

    @Override
    public void writeBytes(byte[] value, int offset, int length) throws JMSException {
        Objects.checkFromIndexSize(offset, length, value.length);
        writable(length).put(value, offset, length);
    }

    @Override
    public String readUTF() throws JMSException {
        checkBodyReadable();
        ByteArrayInputStream rest =
                new ByteArrayInputStream(bytes.array(), bytes.arrayOffset() + bytes.position(), bytes.remaining());
        try {
            String text = new DataInputStream(rest).readUTF();
            bytes.position(bytes.limit() - rest.available());
            return text;
        } catch (EOFException e) {
            throw Errors.withCause(new MessageEOFException("the body ends before the string does"), e);
        } catch (IOException e) {
            throw Errors.withCause(new MessageFormatException("the next bytes are not a string: " + e), e);
        }
    }

    @Override
    public void writeUTF(String value) throws JMSException {
        ByteArrayOutputStream encoded = new ByteArrayOutputStream();
        try {
            new DataOutputStream(encoded).writeUTF(value);
        } catch (IOException e) {
            throw Errors.withCause(new MessageFormatException("writeUTF takes at most 65,535 bytes"), e);
        }
        writeBytes(encoded.toByteArray());
    }

    @Override
    public void writeObject(Object value) throws JMSException {
        Objects.requireNonNull(value, "a BytesMessage cannot hold a null");
        if (value instanceof Boolean typed) {
            writeBoolean(typed);
        } else if (value instanceof Byte typed) {
            writeByte(typed);
        } else if (value instanceof Short typed) {
            writeShort(typed);
        } else if (value instanceof Character typed) {
            writeChar(typed);
        } else if (value instanceof Integer typed) {
            writeInt(typed);
        } else if (value instanceof Long typed) {
            writeLong(typed);
        } else if (value instanceof Float typed) {
            writeFloat(typed);
        } else if (value instanceof Double typed) {
            writeDouble(typed);
        } else if (value instanceof String typed) {
            writeUTF(typed);
        } else {
            writeBytes((byte[]) Values.checkBodyValue(value));
        }
    }

    @Override
    public boolean readBoolean() throws JMSException {
        return readByte() != 0;
    }

    @Override
    public void writeBoolean(boolean value) throws JMSException {
        writeByte((byte) (value ? 1 : 0));
    }

    @Override
    public int readUnsignedByte() throws JMSException {
        return Byte.toUnsignedInt(readByte());
    }

    @Override
    public int readUnsignedShort() throws JMSException {
        return Short.toUnsignedInt(readShort());
    }

    @Override
    public byte readByte() throws JMSException {
        return readable(Byte.BYTES).get();
    }

    @Override
    public void writeByte(byte value) throws JMSException {
        writable(Byte.BYTES).put(value);
    }

    @Override
    public short readShort() throws JMSException {
        return readable(Short.BYTES).getShort();
    }

    @Override
    public void writeShort(short value) throws JMSException {
        writable(Short.BYTES).putShort(value);
    }

    @Override
    public char readChar() throws JMSException {
        return readable(Character.BYTES).getChar();
    }

    @Override
    public void writeChar(char value) throws JMSException {
        writable(Character.BYTES).putChar(value);
    }

    @Override
    public int readInt() throws JMSException {
        return readable(Integer.BYTES).getInt();
    }

    @Override
    public void writeInt(int value) throws JMSException {
        writable(Integer.BYTES).putInt(value);
    }

    @Override
    public long readLong() throws JMSException {
        return readable(Long.BYTES).getLong();
    }

    @Override
    public void writeLong(long value) throws JMSException {
        writable(Long.BYTES).putLong(value);
    }

    @Override
    public float readFloat() throws JMSException {
        return readable(Float.BYTES).getFloat();
    }

    @Override
    public void writeFloat(float value) throws JMSException {
        writable(Float.BYTES).putFloat(value);
    }

    @Override
    public double readDouble() throws JMSException {
        return readable(Double.BYTES).getDouble();
    }

    @Override
    public void writeDouble(double value) throws JMSException {
        writable(Double.BYTES).putDouble(value);
    }
}
