package org.zjms;

import static org.zjms.Errors.runUnchecked;
import static org.zjms.Errors.unchecked;

import jakarta.jms.CompletionListener;
import jakarta.jms.Destination;
import jakarta.jms.InvalidDestinationException;
import jakarta.jms.JMSProducer;
import jakarta.jms.Message;
import java.io.Serializable;
import java.util.Collections;
import java.util.Map;
import java.util.Set;

/** Holds only settings, so it needs no closing. It sends through its context's one producer. */
final class ZjmsJMSProducer implements JMSProducer {
    private final ZjmsProducer producer;
    private final SendSettings settings = new SendSettings();
    /** Has the properties and headers that are set on each message. */
    private final ZjmsMessage overrides = new ZjmsMessage();

    private CompletionListener listener;

    ZjmsJMSProducer(ZjmsProducer producer) {
        this.producer = producer;
    }

    private JMSProducer apply(Errors.Action action) {
        runUnchecked(action);
        return this;
    }

    @Override
    public JMSProducer send(Destination to, Message message) {
        return apply(() -> {
            if (message != null) {
                if (to == null) {
                    throw new InvalidDestinationException("the destination is null");
                }
                overrides.copyOverridesTo(message);
            }
            producer.transmit(
                    to, message, getDeliveryMode(), getPriority(), getTimeToLive(), getDeliveryDelay(), listener);
        });
    }

    @Override
    public JMSProducer send(Destination to, String body) {
        ZjmsTextMessage message = new ZjmsTextMessage();
        return apply(() -> message.setText(body)).send(to, message);
    }

    @Override
    public JMSProducer send(Destination to, Map<String, Object> body) {
        ZjmsMapMessage message = new ZjmsMapMessage();
        if (body != null) {
            body.forEach((name, value) -> apply(() -> message.setObject(name, value)));
        }
        return send(to, message);
    }

    @Override
    public JMSProducer send(Destination to, byte[] body) {
        ZjmsBytesMessage message = new ZjmsBytesMessage();
        if (body != null) {
            apply(() -> message.writeBytes(body));
        }
        return send(to, message);
    }

    @Override
    public JMSProducer send(Destination to, Serializable body) {
        ZjmsObjectMessage message = new ZjmsObjectMessage(TrustedClasses.ALL);
        return apply(() -> message.setObject(body)).send(to, message);
    }

    @Override
    public CompletionListener getAsync() {
        return listener;
    }

    @Override
    public JMSProducer setAsync(CompletionListener value) {
        listener = value;
        return this;
    }

    @Override
    public JMSProducer clearProperties() {
        return apply(overrides::clearProperties);
    }

    @Override
    public boolean propertyExists(String name) {
        return overrides.propertyExists(name);
    }

    @Override
    public Set<String> getPropertyNames() {
        return Collections.unmodifiableSet(overrides.properties().keySet());
    }

    @Override
    public Object getObjectProperty(String name) {
        return overrides.getObjectProperty(name);
    }

    @Override
    public JMSProducer setProperty(String name, Object value) {
        return apply(() -> overrides.setObjectProperty(name, value));
    }

    @Override
    public boolean getBooleanProperty(String name) {
        return unchecked(() -> overrides.getBooleanProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, boolean value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public byte getByteProperty(String name) {
        return unchecked(() -> overrides.getByteProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, byte value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public short getShortProperty(String name) {
        return unchecked(() -> overrides.getShortProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, short value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public int getIntProperty(String name) {
        return unchecked(() -> overrides.getIntProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, int value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public long getLongProperty(String name) {
        return unchecked(() -> overrides.getLongProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, long value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public float getFloatProperty(String name) {
        return unchecked(() -> overrides.getFloatProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, float value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public double getDoubleProperty(String name) {
        return unchecked(() -> overrides.getDoubleProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, double value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public String getStringProperty(String name) {
        return unchecked(() -> overrides.getStringProperty(name));
    }

    @Override
    public JMSProducer setProperty(String name, String value) {
        return setProperty(name, (Object) value);
    }

    @Override
    public int getDeliveryMode() {
        return settings.getDeliveryMode();
    }

    @Override
    public JMSProducer setDeliveryMode(int value) {
        return apply(() -> settings.setDeliveryMode(value));
    }

    @Override
    public int getPriority() {
        return settings.getPriority();
    }

    @Override
    public JMSProducer setPriority(int value) {
        return apply(() -> settings.setPriority(value));
    }

    @Override
    public long getTimeToLive() {
        return settings.getTimeToLive();
    }

    @Override
    public JMSProducer setTimeToLive(long value) {
        return apply(() -> settings.setTimeToLive(value));
    }

    @Override
    public long getDeliveryDelay() {
        return settings.getDeliveryDelay();
    }

    @Override
    public JMSProducer setDeliveryDelay(long value) {
        return apply(() -> settings.setDeliveryDelay(value));
    }

    @Override
    public boolean getDisableMessageID() {
        return settings.getDisableMessageID();
    }

    @Override
    public JMSProducer setDisableMessageID(boolean value) {
        return apply(() -> settings.setDisableMessageID(value));
    }

    @Override
    public boolean getDisableMessageTimestamp() {
        return settings.getDisableMessageTimestamp();
    }

    @Override
    public JMSProducer setDisableMessageTimestamp(boolean value) {
        return apply(() -> settings.setDisableMessageTimestamp(value));
    }

    @Override
    public String getJMSCorrelationID() {
        return overrides.getJMSCorrelationID();
    }

    @Override
    public JMSProducer setJMSCorrelationID(String value) {
        return apply(() -> overrides.setJMSCorrelationID(value));
    }

    @Override
    public byte[] getJMSCorrelationIDAsBytes() {
        return overrides.getJMSCorrelationIDAsBytes();
    }

    @Override
    public JMSProducer setJMSCorrelationIDAsBytes(byte[] value) {
        return apply(() -> overrides.setJMSCorrelationIDAsBytes(value));
    }

    @Override
    public String getJMSType() {
        return overrides.getJMSType();
    }

    @Override
    public JMSProducer setJMSType(String value) {
        return apply(() -> overrides.setJMSType(value));
    }

    @Override
    public Destination getJMSReplyTo() {
        return overrides.getJMSReplyTo();
    }

    @Override
    public JMSProducer setJMSReplyTo(Destination value) {
        return apply(() -> overrides.setJMSReplyTo(value));
    }
}
