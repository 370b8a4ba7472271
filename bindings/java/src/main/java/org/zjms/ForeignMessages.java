package org.zjms;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.MessageFormatException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.util.Enumeration;

/** Sends another provider's message as a copy. */
final class ForeignMessages {
    private static final int PIECE_SIZE = 8192;

    private ForeignMessages() {}

    static ZjmsMessage copy(Message foreign) throws JMSException {
        try {
            ZjmsMessage copy = copyBody(foreign);
            copy.setJMSCorrelationID(foreign.getJMSCorrelationID());
            copy.setJMSType(foreign.getJMSType());
            copy.setJMSReplyTo(foreign.getJMSReplyTo());
            for (Enumeration<?> names = foreign.getPropertyNames(); names.hasMoreElements(); ) {
                String name = (String) names.nextElement();
                copy.setObjectProperty(name, foreign.getObjectProperty(name));
            }
            return copy;
        } catch (JMSException | RuntimeException e) {
            String type = foreign.getClass().getName();
            throw Errors.withCause(new MessageFormatException("cannot copy the " + type + ": " + e), e);
        }
    }

    /** Gives {@code foreign} the headers that the send of its copy filled in. */
    static void stamp(Message foreign, ZjmsMessage sent) throws JMSException {
        foreign.setJMSMessageID(sent.getJMSMessageID());
        foreign.setJMSDestination(sent.getJMSDestination());
        foreign.setJMSDeliveryMode(sent.getJMSDeliveryMode());
        foreign.setJMSPriority(sent.getJMSPriority());
        foreign.setJMSTimestamp(sent.getJMSTimestamp());
        foreign.setJMSExpiration(sent.getJMSExpiration());
        try {
            foreign.setJMSDeliveryTime(sent.getJMSDeliveryTime());
        } catch (AbstractMethodError e) {
            Callbacks.LOG.log(System.Logger.Level.TRACE, "A message of JMS 1.1 has no delivery time", e);
        }
    }

    private static ZjmsMessage copyBody(Message foreign) throws JMSException {
        if (foreign instanceof TextMessage text) {
            ZjmsTextMessage copy = new ZjmsTextMessage();
            copy.setText(text.getText());
            return copy;
        } else if (foreign instanceof ObjectMessage object) {
            ZjmsObjectMessage copy = new ZjmsObjectMessage(TrustedClasses.ALL);
            copy.setObject(object.getObject());
            return copy;
        } else if (foreign instanceof BytesMessage bytes) {
            return copyBytes(bytes);
        } else if (foreign instanceof MapMessage map) {
            return copyMap(map);
        } else if (foreign instanceof StreamMessage stream) {
            return copyStream(stream);
        }
        return new ZjmsMessage();
    }

    private static ZjmsMessage copyBytes(BytesMessage foreign) throws JMSException {
        ZjmsBytesMessage copy = new ZjmsBytesMessage();
        byte[] piece = new byte[PIECE_SIZE];
        foreign.reset();
        for (int count = foreign.readBytes(piece); count > 0; count = foreign.readBytes(piece)) {
            copy.writeBytes(piece, 0, count);
        }
        foreign.reset();
        return copy;
    }

    private static ZjmsMessage copyMap(MapMessage foreign) throws JMSException {
        ZjmsMapMessage copy = new ZjmsMapMessage();
        for (Enumeration<?> names = foreign.getMapNames(); names.hasMoreElements(); ) {
            String name = (String) names.nextElement();
            copy.setObject(name, foreign.getObject(name));
        }
        return copy;
    }

    private static ZjmsMessage copyStream(StreamMessage foreign) throws JMSException {
        ZjmsStreamMessage copy = new ZjmsStreamMessage();
        foreign.reset();
        try {
            while (true) {
                copy.writeObject(foreign.readObject());
            }
        } catch (MessageEOFException e) {
            foreign.reset();
            return copy;
        }
    }
}
