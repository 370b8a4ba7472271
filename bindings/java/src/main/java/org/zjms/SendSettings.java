package org.zjms;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;

/** What a MessageProducer and a JMSProducer apply to each send. */
final class SendSettings {
    private static final int MAX_PRIORITY = 9;

    private int deliveryMode = Message.DEFAULT_DELIVERY_MODE;
    private int priority = Message.DEFAULT_PRIORITY;
    private long timeToLive = Message.DEFAULT_TIME_TO_LIVE;
    private long deliveryDelay = Message.DEFAULT_DELIVERY_DELAY;
    /** These two are hints that change nothing, since ids and timestamps cost nothing. */
    private boolean disablesMessageId;

    private boolean disablesMessageTimestamp;

    int getDeliveryMode() {
        return deliveryMode;
    }

    void setDeliveryMode(int value) throws JMSException {
        if (value != DeliveryMode.PERSISTENT && value != DeliveryMode.NON_PERSISTENT) {
            throw Errors.of(Errors.Code.EINVAL, value + " is not a delivery mode: use PERSISTENT or NON_PERSISTENT");
        }
        deliveryMode = value;
    }

    int getPriority() {
        return priority;
    }

    void setPriority(int value) throws JMSException {
        if (value < 0 || value > MAX_PRIORITY) {
            throw Errors.of(Errors.Code.EINVAL, "priority " + value + " is out of range: use 0 to " + MAX_PRIORITY);
        }
        priority = value;
    }

    long getTimeToLive() {
        return timeToLive;
    }

    void setTimeToLive(long value) {
        timeToLive = value;
    }

    long getDeliveryDelay() {
        return deliveryDelay;
    }

    void setDeliveryDelay(long value) {
        deliveryDelay = value;
    }

    boolean getDisableMessageID() {
        return disablesMessageId;
    }

    void setDisableMessageID(boolean value) {
        disablesMessageId = value;
    }

    boolean getDisableMessageTimestamp() {
        return disablesMessageTimestamp;
    }

    void setDisableMessageTimestamp(boolean value) {
        disablesMessageTimestamp = value;
    }
}
