package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.List;

final class ZjmsStreamMessage extends ZjmsMessage implements StreamMessage {
    private interface Conversion<T> {
        T apply(Object value) throws MessageFormatException;
    }

    private static final int NOT_BEGUN = -1;

    private final List<Object> fields = new ArrayList<>();
    private int next;
    /** How much readBytes has taken of the next field. */
    private int taken = NOT_BEGUN;

    @Override
    Kind kind() {
        return Kind.STREAM;
    }

    @Override
    void readBody(Unpacker in) {
        for (int left = in.count(); left > 0; left--) {
            fields.add(in.value());
        }
    }

    @Override
    void writeBody(Packer out) throws JMSException {
        out.array(fields.size());
        for (Object field : fields) {
            out.value(field);
        }
    }

    @Override
    void emptyBody() {
        fields.clear();
    }

    @Override
    Object body() throws MessageFormatException {
        throw new MessageFormatException("the body of a StreamMessage can only be read field by field");
    }

    @Override
    public void reset() {
        makeBodyReadOnly();
        next = 0;
        taken = NOT_BEGUN;
    }

    private Object peek() throws JMSException {
        checkBodyReadable();
        if (next == fields.size()) {
            throw new MessageEOFException("the stream has no more fields");
        }
        return fields.get(next);
    }

    /** A read that fails takes nothing. */
    private <T> T read(Conversion<T> conversion) throws JMSException {
        Object field = peek();
        if (taken != NOT_BEGUN) {
            throw new MessageFormatException("readBytes has not finished the byte array that it began");
        }
        T value = conversion.apply(field);
        next++;
        return value;
    }

    @Override
    public int readBytes(byte[] buffer) throws JMSException {
        byte[] field = Values.toBytes(peek());
        int count = -1;
        if (field != null && taken != field.length) {
            taken = Math.max(taken, 0);
            count = Math.min(buffer.length, field.length - taken);
            System.arraycopy(field, taken, buffer, 0, count);
            taken += count;
        }
        // After a full buffer the caller has yet to learn whether the field has ended.
        if (count < buffer.length) {
            taken = NOT_BEGUN;
            next++;
        }
        return count;
    }

    @Override
    public Object readObject() throws JMSException {
        return read(Values::copy);
    }

    @Override
    public void writeObject(Object value) throws JMSException {
        checkBodyWritable();
        fields.add(Values.checkBodyValue(value));
    }

    @Override
    public void writeBytes(byte[] value) throws JMSException {
        writeObject(value);
    }

    @Override
    public void writeBytes(byte[] value, int offset, int length) throws JMSException {
        writeObject(Values.range(value, offset, length));
    }

    @Override
    public boolean readBoolean() throws JMSException {
        return read(Values::toBoolean);
    }

    @Override
    public void writeBoolean(boolean value) throws JMSException {
        writeObject(value);
    }

    @Override
    public byte readByte() throws JMSException {
        return read(Values::toByte);
    }

    @Override
    public void writeByte(byte value) throws JMSException {
        writeObject(value);
    }

    @Override
    public short readShort() throws JMSException {
        return read(Values::toShort);
    }

    @Override
    public void writeShort(short value) throws JMSException {
        writeObject(value);
    }

    @Override
    public char readChar() throws JMSException {
        return read(Values::toChar);
    }

    @Override
    public void writeChar(char value) throws JMSException {
        writeObject(value);
    }

    @Override
    public int readInt() throws JMSException {
        return read(Values::toInt);
    }

    @Override
    public void writeInt(int value) throws JMSException {
        writeObject(value);
    }

    @Override
    public long readLong() throws JMSException {
        return read(Values::toLong);
    }

    @Override
    public void writeLong(long value) throws JMSException {
        writeObject(value);
    }

    @Override
    public float readFloat() throws JMSException {
        return read(Values::toFloat);
    }

    @Override
    public void writeFloat(float value) throws JMSException {
        writeObject(value);
    }

    @Override
    public double readDouble() throws JMSException {
        return read(Values::toDouble);
    }

    @Override
    public void writeDouble(double value) throws JMSException {
        writeObject(value);
    }

    @Override
    public String readString() throws JMSException {
        return read(Values::toText);
    }

    @Override
    public void writeString(String value) throws JMSException {
        writeObject(value);
    }
}
