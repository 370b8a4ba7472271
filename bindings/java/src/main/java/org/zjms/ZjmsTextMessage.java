package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.TextMessage;

final class ZjmsTextMessage extends ZjmsMessage implements TextMessage {
    private String text;

    @Override
    public String getText() {
        return text;
    }

    @Override
    public void setText(String value) throws JMSException {
        checkBodyWritable();
        text = value;
    }

    @Override
    Kind kind() {
        return Kind.TEXT;
    }

    @Override
    void readBody(Unpacker in) {
        text = (String) in.value();
    }

    @Override
    void writeBody(Packer out) throws JMSException {
        out.value(text);
    }

    @Override
    void emptyBody() {
        text = null;
    }

    @Override
    Object body() {
        return text;
    }
}
