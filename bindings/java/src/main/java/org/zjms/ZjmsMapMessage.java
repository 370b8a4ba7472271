package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.Map;

final class ZjmsMapMessage extends ZjmsMessage implements MapMessage {
    private Map<String, Object> entries = new LinkedHashMap<>();

    @Override
    Kind kind() {
        return Kind.MAP;
    }

    @Override
    void readBody(Unpacker in) {
        entries = in.pairs();
    }

    @Override
    void writeBody(Packer out) throws JMSException {
        out.pairs(entries);
    }

    @Override
    void emptyBody() {
        entries.clear();
    }

    @Override
    Object body() {
        Map<String, Object> copy = new LinkedHashMap<>(entries);
        copy.replaceAll((name, value) -> Values.copy(value));
        return copy.isEmpty() ? null : copy;
    }

    @Override
    public Enumeration<String> getMapNames() {
        return Collections.enumeration(new ArrayList<>(entries.keySet()));
    }

    @Override
    public boolean itemExists(String name) {
        return entries.containsKey(name);
    }

    @Override
    public Object getObject(String name) {
        return Values.copy(entries.get(name));
    }

    @Override
    public void setObject(String name, Object value) throws JMSException {
        if (name == null || name.isEmpty()) {
            throw new IllegalArgumentException("an entry's name may not be null or empty");
        }
        checkBodyWritable();
        entries.put(name, Values.checkBodyValue(value));
    }

    @Override
    public void setBytes(String name, byte[] value, int offset, int length) throws JMSException {
        setObject(name, Values.range(value, offset, length));
    }

    @Override
    public boolean getBoolean(String name) throws JMSException {
        return Values.toBoolean(getObject(name));
    }

    @Override
    public void setBoolean(String name, boolean value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public byte getByte(String name) throws JMSException {
        return Values.toByte(getObject(name));
    }

    @Override
    public void setByte(String name, byte value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public short getShort(String name) throws JMSException {
        return Values.toShort(getObject(name));
    }

    @Override
    public void setShort(String name, short value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public char getChar(String name) throws JMSException {
        return Values.toChar(getObject(name));
    }

    @Override
    public void setChar(String name, char value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public int getInt(String name) throws JMSException {
        return Values.toInt(getObject(name));
    }

    @Override
    public void setInt(String name, int value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public long getLong(String name) throws JMSException {
        return Values.toLong(getObject(name));
    }

    @Override
    public void setLong(String name, long value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public float getFloat(String name) throws JMSException {
        return Values.toFloat(getObject(name));
    }

    @Override
    public void setFloat(String name, float value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public double getDouble(String name) throws JMSException {
        return Values.toDouble(getObject(name));
    }

    @Override
    public void setDouble(String name, double value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public String getString(String name) throws JMSException {
        return Values.toText(getObject(name));
    }

    @Override
    public void setString(String name, String value) throws JMSException {
        setObject(name, value);
    }

    @Override
    public byte[] getBytes(String name) throws JMSException {
        return Values.toBytes(getObject(name));
    }

    @Override
    public void setBytes(String name, byte[] value) throws JMSException {
        setObject(name, value);
    }
}
