package org.zjms;

import static org.zjms.Errors.runUnchecked;
import static org.zjms.Errors.unchecked;

import jakarta.jms.JMSConsumer;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;

final class ZjmsJMSConsumer implements JMSConsumer {
    private final ZjmsConsumer consumer;

    ZjmsJMSConsumer(ZjmsConsumer consumer) {
        this.consumer = consumer;
    }

    @Override
    public String getMessageSelector() {
        return unchecked(consumer::getMessageSelector);
    }

    @Override
    public MessageListener getMessageListener() {
        return unchecked(consumer::getMessageListener);
    }

    @Override
    public void setMessageListener(MessageListener listener) {
        runUnchecked(() -> consumer.setMessageListener(listener));
    }

    @Override
    public Message receive() {
        return receive(0);
    }

    @Override
    public Message receive(long timeoutMs) {
        return unchecked(() -> consumer.receive(timeoutMs));
    }

    @Override
    public Message receiveNoWait() {
        return unchecked(consumer::receiveNoWait);
    }

    @Override
    public <T> T receiveBody(Class<T> wanted) {
        return receiveBody(wanted, 0);
    }

    @Override
    public <T> T receiveBody(Class<T> wanted, long timeoutMs) {
        return unchecked(() -> consumer.receiveBody(wanted, ZjmsConsumer.nativeTimeout(timeoutMs)));
    }

    @Override
    public <T> T receiveBodyNoWait(Class<T> wanted) {
        return unchecked(() -> consumer.receiveBody(wanted, Native.NO_WAIT));
    }

    @Override
    public void close() {
        runUnchecked(consumer::close);
    }
}
