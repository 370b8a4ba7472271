package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.nio.ByteBuffer;

/** Holds a snapshot of its object, which is deserialized anew for each reader. */
final class ZjmsObjectMessage extends ZjmsMessage implements ObjectMessage {
    private TrustedClasses trusted;
    private ByteBuffer serialized;

    ZjmsObjectMessage(TrustedClasses trusted) {
        this.trusted = trusted;
    }

    @Override
    public Serializable getObject() throws JMSException {
        return serialized == null ? null : trusted.deserialize(serialized);
    }

    @Override
    public void setObject(Serializable object) throws JMSException {
        checkBodyWritable();
        serialized = object == null ? null : serialize(object);
        trusted = TrustedClasses.ALL;
    }

    private static ByteBuffer serialize(Serializable object) throws MessageFormatException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        } catch (IOException e) {
            throw Errors.withCause(new MessageFormatException("cannot serialize the object: " + e), e);
        }
        return ByteBuffer.wrap(bytes.toByteArray());
    }

    @Override
    Kind kind() {
        return Kind.OBJECT;
    }

    @Override
    void readBody(Unpacker in) {
        serialized = in.slice();
    }

    @Override
    void writeBody(Packer out) throws JMSException {
        if (serialized == null) {
            out.value(null);
        } else {
            out.binary(serialized.array(), serialized.position(), serialized.remaining());
        }
    }

    @Override
    void emptyBody() {
        serialized = null;
    }

    @Override
    Object body() throws JMSException {
        return getObject();
    }
}
