package org.zjms;

import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import javax.naming.Context;
import javax.naming.InitialContext;

/**
 * Sends 128-byte messages on one connection and receives them on another, using only JMS and JNDI. It checks that each
 * arrives once and in order, and prints how many were received a second once the JVM was warm.
 */
final class BenchmarkClient {
    private static final int BODY_SIZE = 128;
    private static final long WARM_UP_MS = 4000;
    private static final long MEASURED_MS = 4000;
    /** The most that the sender gets ahead, so that neither provider is measured with a backlog. */
    private static final long WINDOW = 20_000;

    private static final long END = -1;

    private final AtomicLong received = new AtomicLong();
    private volatile boolean isOver;

    public static void main(String[] arguments) throws Exception {
        Context names = new InitialContext();
        int mode = arguments[1].equals("persistent") ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT;
        ConnectionFactory factory = (ConnectionFactory) names.lookup("ConnectionFactory");
        System.out.println(new BenchmarkClient().run(factory, (Destination) names.lookup(arguments[0]), mode));
    }

    private double run(ConnectionFactory factory, Destination destination, int mode) throws Exception {
        try (Connection sending = factory.createConnection();
                Connection receiving = factory.createConnection()) {
            MessageConsumer consumer =
                    receiving.createSession(false, Session.AUTO_ACKNOWLEDGE).createConsumer(destination);
            receiving.start();
            FutureTask<Long> receiver = new FutureTask<>(() -> receive(consumer));
            FutureTask<Long> sender = new FutureTask<>(() -> send(sending, destination, mode));
            new Thread(receiver).start();
            new Thread(sender).start();

            Thread.sleep(WARM_UP_MS);
            long startedNs = System.nanoTime();
            long before = received.get();
            Thread.sleep(MEASURED_MS);
            double rate = (received.get() - before) * 1e9 / (System.nanoTime() - startedNs);
            isOver = true;
            if (!sender.get(1, TimeUnit.MINUTES).equals(receiver.get(1, TimeUnit.MINUTES))) {
                throw new AssertionError("messages were lost");
            }
            return rate;
        }
    }

    private long send(Connection connection, Destination destination, int mode)
            throws JMSException, InterruptedException {
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = session.createProducer(destination);
        producer.setDeliveryMode(mode);
        byte[] padding = new byte[BODY_SIZE - Long.BYTES];
        for (long sent = 0; ; sent++) {
            boolean isLast = isOver;
            BytesMessage message = session.createBytesMessage();
            message.writeLong(isLast ? END : sent);
            message.writeBytes(padding);
            producer.send(message);
            if (isLast) {
                return sent;
            }
            while (sent % 1024 == 0 && sent - received.get() > WINDOW && !isOver) {
                Thread.sleep(1);
            }
        }
    }

    private long receive(MessageConsumer consumer) throws JMSException {
        for (long count = 0; ; received.lazySet(++count)) {
            long number = ((BytesMessage) consumer.receive()).readLong();
            if (number == END) {
                return count;
            }
            if (number != count) {
                throw new AssertionError("message " + number + " came in place of " + count);
            }
        }
    }
}
