package org.zjms;

import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageNotReadableException;
import jakarta.jms.MessageNotWriteableException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A message with no body, and the headers and properties of every other kind. It lives wholly in the Java heap. */
class ZjmsMessage implements Message {
    /** The values of zjms_body_kind_t, in order. */
    enum Kind {
        NONE,
        TEXT,
        BYTES,
        MAP,
        STREAM,
        OBJECT
    }

    private static final Kind[] KINDS = Kind.values();
    private static final int BARE_FIELDS = 2;
    private static final int CONTENT_FIELDS = 4;
    private static final int CORRELATION_ID = 1;
    private static final int TYPE = 2;
    private static final int REPLY_TO = 3;

    private static final String DELIVERY_COUNT = "JMSXDeliveryCount";
    private static final String MISSED = "JMS_zjms_missed";
    private static final String MISSED_UNKNOWN = "JMS_zjms_missed_unknown";
    private static final List<String> DELIVERY_PROPERTIES = List.of(DELIVERY_COUNT, MISSED, MISSED_UNKNOWN);

    /** These two are null unless the message was received. */
    private ZjmsSession session;

    private Envelope arrival;

    /** The envelope from which the id is made when it is first asked for. */
    private Envelope idSource;

    private String id;
    private Destination destination;
    private int deliveryMode = DeliveryMode.PERSISTENT;
    private int priority = DEFAULT_PRIORITY;
    private long timestamp;
    private long expiration;
    private long deliveryTime;
    private boolean isRedelivered;
    /** A string or a byte array. */
    private Object correlationId;

    private String type;
    private Destination replyTo;

    /** Null while there are none but those of the delivery, which are added when they are first read. */
    private Map<String, Object> properties;

    private boolean lacksDeliveryProperties;
    private boolean arePropertiesReadOnly;
    private boolean isBodyReadOnly;
    /** On its own, which cannot be done twice. */
    private boolean isAcknowledged;

    /** Makes the message that {@code session} received. */
    static ZjmsMessage decode(byte[] encoded, ZjmsSession session) {
        Unpacker in = new Unpacker(encoded);
        Envelope envelope = Envelope.read(in);
        int fields = in.count();
        ZjmsMessage message =
                switch (KINDS[(int) in.integer()]) {
                    case NONE -> new ZjmsMessage();
                    case TEXT -> new ZjmsTextMessage();
                    case BYTES -> new ZjmsBytesMessage();
                    case MAP -> new ZjmsMapMessage();
                    case STREAM -> new ZjmsStreamMessage();
                    case OBJECT -> new ZjmsObjectMessage(session.connection().trustedClasses());
                };
        if (!in.nil()) {
            message.readBody(in);
        }
        message.properties = fields > 2 && !in.nil() ? in.pairs() : null;
        message.session = session;
        if (fields > 3) {
            message.readHeaders(in);
        }
        message.arrival = envelope;
        message.stamp(envelope, session.destinationOf(encoded, envelope.destinationStart(), envelope.destinationEnd()));
        message.isRedelivered = envelope.deliveryCount() > 1;
        message.lacksDeliveryProperties = true;
        message.arePropertiesReadOnly = true;
        message.isBodyReadOnly = true;
        return message;
    }

    private void readHeaders(Unpacker in) {
        for (int left = in.count(); left > 0; left--) {
            long key = in.integer();
            if (key == CORRELATION_ID) {
                correlationId = in.value();
            } else if (key == TYPE) {
                type = (String) in.value();
            } else if (key == REPLY_TO) {
                replyTo = in.nil() ? null : ZjmsDestination.ofText((String) in.value(), session.connection());
            } else {
                in.skip(1);
            }
        }
    }

    final void encode(Packer out) throws JMSException {
        int headers = (correlationId == null ? 0 : 1) + (type == null ? 0 : 1) + (replyTo == null ? 0 : 1);
        boolean isBare = properties == null && headers == 0;
        out.array(isBare ? BARE_FIELDS : CONTENT_FIELDS);
        out.tag(kind().ordinal());
        writeBody(out);
        if (isBare) {
            return;
        }
        out.pairs(propertiesToSend());
        out.map(headers);
        writeHeader(out, CORRELATION_ID, correlationId);
        writeHeader(out, TYPE, type);
        writeHeader(
                out,
                REPLY_TO,
                replyTo == null ? null : ZjmsDestination.of(replyTo).toString());
    }

    /** What describes one delivery is not passed on when the message is sent again. */
    private Map<String, Object> propertiesToSend() {
        if (properties == null || !arePropertiesReadOnly) {
            return properties == null ? Map.of() : properties;
        }
        Map<String, Object> own = new LinkedHashMap<>(properties);
        DELIVERY_PROPERTIES.forEach(own::remove);
        return own;
    }

    private static void writeHeader(Packer out, int key, Object value) throws JMSException {
        if (value != null) {
            out.tag(key);
            out.value(value);
        }
    }

    /** Sets the headers that a send fills in. */
    final void stamp(Envelope envelope, Destination sentTo) {
        idSource = envelope;
        destination = sentTo;
        deliveryMode = envelope.isPersistent() ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        priority = envelope.priority();
        timestamp = envelope.timestamp();
        expiration = envelope.expiration();
        deliveryTime = envelope.deliveryTime();
    }

    /** Null unless the message was received. */
    final ZjmsSession session() {
        return session;
    }

    Kind kind() {
        return Kind.NONE;
    }

    /** The body is not nil. */
    void readBody(Unpacker in) {}

    void writeBody(Packer out) throws JMSException {
        out.value(null);
    }

    void emptyBody() {}

    /** What {@link #getBody} gives, which is null when there is no body. */
    Object body() throws JMSException {
        return null;
    }

    final void makeBodyReadOnly() {
        isBodyReadOnly = true;
    }

    final void checkBodyWritable() throws MessageNotWriteableException {
        if (isBodyReadOnly) {
            throw new MessageNotWriteableException("the body is read-only: call clearBody first");
        }
    }

    /** For the two kinds of body that are read in order. */
    final void checkBodyReadable() throws MessageNotReadableException {
        if (!isBodyReadOnly) {
            throw new MessageNotReadableException("the body is write-only: call reset first");
        }
    }

    @Override
    public final void clearBody() {
        emptyBody();
        isBodyReadOnly = false;
    }

    @Override
    public final <T> T getBody(Class<T> wanted) throws JMSException {
        Object body = body();
        if (body != null && !isBodyOfType(body, wanted)) {
            throw new MessageFormatException("a body of type " + body.getClass().getTypeName()
                    + " cannot be assigned to " + wanted.getTypeName());
        }
        return body == null ? null : wanted.cast(body);
    }

    private boolean isBodyOfType(Object body, Class<?> wanted) {
        return kind() == Kind.MAP ? wanted.isAssignableFrom(Map.class) : wanted.isInstance(body);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public boolean isBodyAssignableTo(Class wanted) throws JMSException {
        try {
            Object body = body();
            return body == null || isBodyOfType(body, wanted);
        } catch (MessageFormatException e) {
            return false;
        }
    }

    @Override
    public final void acknowledge() throws JMSException {
        if (session != null && !isAcknowledged) {
            session.acknowledge(arrival.deliveryTag());
            isAcknowledged = session.mode() == ZjmsSession.INDIVIDUAL_ACKNOWLEDGE;
        }
    }

    @Override
    public final String getJMSMessageID() {
        if (idSource != null) {
            setJMSMessageID(idSource.id());
        }
        return id;
    }

    @Override
    public final void setJMSMessageID(String messageId) {
        id = messageId;
        idSource = null;
    }

    @Override
    public final byte[] getJMSCorrelationIDAsBytes() {
        return correlationId instanceof String text
                ? text.getBytes(StandardCharsets.UTF_8)
                : (byte[]) Values.copy(correlationId);
    }

    @Override
    public final void setJMSCorrelationIDAsBytes(byte[] bytes) {
        correlationId = Values.copy(bytes);
    }

    /** Frameworks read this header of every message, so bytes are given as text and not refused. */
    @Override
    public final String getJMSCorrelationID() {
        return correlationId instanceof byte[] bytes ? Texts.decode(bytes) : (String) correlationId;
    }

    @Override
    public final void setJMSCorrelationID(String text) {
        correlationId = text;
    }

    /** Gives {@code target} those of the correlation id, type, reply-to and properties that are set here. */
    final void copyOverridesTo(Message target) throws JMSException {
        if (correlationId instanceof byte[]) {
            target.setJMSCorrelationIDAsBytes(getJMSCorrelationIDAsBytes());
        } else if (correlationId != null) {
            target.setJMSCorrelationID(getJMSCorrelationID());
        }
        if (type != null) {
            target.setJMSType(type);
        }
        if (replyTo != null) {
            target.setJMSReplyTo(replyTo);
        }
        for (Map.Entry<String, Object> property : propertiesToSend().entrySet()) {
            target.setObjectProperty(property.getKey(), property.getValue());
        }
    }

    @Override
    public final long getJMSTimestamp() {
        return timestamp;
    }

    @Override
    public final void setJMSTimestamp(long value) {
        timestamp = value;
    }

    @Override
    public final Destination getJMSReplyTo() {
        return replyTo;
    }

    @Override
    public final void setJMSReplyTo(Destination value) {
        replyTo = value;
    }

    @Override
    public final Destination getJMSDestination() {
        return destination;
    }

    @Override
    public final void setJMSDestination(Destination value) {
        destination = value;
    }

    @Override
    public final int getJMSDeliveryMode() {
        return deliveryMode;
    }

    @Override
    public final void setJMSDeliveryMode(int value) {
        deliveryMode = value;
    }

    @Override
    public final boolean getJMSRedelivered() {
        return isRedelivered;
    }

    @Override
    public final void setJMSRedelivered(boolean value) {
        isRedelivered = value;
    }

    @Override
    public final String getJMSType() {
        return type;
    }

    @Override
    public final void setJMSType(String value) {
        type = value;
    }

    @Override
    public final long getJMSExpiration() {
        return expiration;
    }

    @Override
    public final void setJMSExpiration(long value) {
        expiration = value;
    }

    @Override
    public final long getJMSDeliveryTime() {
        return deliveryTime;
    }

    @Override
    public final void setJMSDeliveryTime(long value) {
        deliveryTime = value;
    }

    @Override
    public final int getJMSPriority() {
        return priority;
    }

    @Override
    public final void setJMSPriority(int value) {
        priority = value;
    }

    final Map<String, Object> properties() {
        if (properties == null) {
            properties = new LinkedHashMap<>();
        }
        if (lacksDeliveryProperties) {
            lacksDeliveryProperties = false;
            properties.put(DELIVERY_COUNT, arrival.deliveryCount());
            if (arrival.missed() > 0) {
                properties.put(MISSED, arrival.missed());
            }
            if (arrival.hasMissedUnknown()) {
                properties.put(MISSED_UNKNOWN, true);
            }
        }
        return properties;
    }

    @Override
    public final void clearProperties() {
        properties = null;
        lacksDeliveryProperties = false;
        arePropertiesReadOnly = false;
    }

    @Override
    public final boolean propertyExists(String name) {
        return properties().containsKey(name);
    }

    @Override
    public final Enumeration<String> getPropertyNames() {
        return Collections.enumeration(new ArrayList<>(properties().keySet()));
    }

    @Override
    public final Object getObjectProperty(String name) {
        return properties().get(name);
    }

    @Override
    public final void setObjectProperty(String name, Object value) throws JMSException {
        Values.checkPropertyName(name);
        if (arePropertiesReadOnly) {
            throw new MessageNotWriteableException("the properties are read-only: call clearProperties first");
        }
        properties().put(name, Values.checkProperty(value));
    }

    @Override
    public final boolean getBooleanProperty(String name) throws JMSException {
        return Values.toBoolean(getObjectProperty(name));
    }

    @Override
    public final void setBooleanProperty(String name, boolean value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final byte getByteProperty(String name) throws JMSException {
        return Values.toByte(getObjectProperty(name));
    }

    @Override
    public final void setByteProperty(String name, byte value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final short getShortProperty(String name) throws JMSException {
        return Values.toShort(getObjectProperty(name));
    }

    @Override
    public final void setShortProperty(String name, short value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final int getIntProperty(String name) throws JMSException {
        return Values.toInt(getObjectProperty(name));
    }

    @Override
    public final void setIntProperty(String name, int value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final long getLongProperty(String name) throws JMSException {
        return Values.toLong(getObjectProperty(name));
    }

    @Override
    public final void setLongProperty(String name, long value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final float getFloatProperty(String name) throws JMSException {
        return Values.toFloat(getObjectProperty(name));
    }

    @Override
    public final void setFloatProperty(String name, float value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final double getDoubleProperty(String name) throws JMSException {
        return Values.toDouble(getObjectProperty(name));
    }

    @Override
    public final void setDoubleProperty(String name, double value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final String getStringProperty(String name) throws JMSException {
        return Values.toText(getObjectProperty(name));
    }

    @Override
    public final void setStringProperty(String name, String value) throws JMSException {
        setObjectProperty(name, value);
    }

    @Override
    public final String toString() {
        return getClass().getSimpleName() + "{id=" + getJMSMessageID() + ", destination=" + destination + "}";
    }
}
