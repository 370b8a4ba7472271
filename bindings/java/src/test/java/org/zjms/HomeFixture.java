package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;

import jakarta.jms.Destination;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.nio.file.Path;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.io.TempDir;

/** Gives each test a home of its own, and a context in it. */
abstract class HomeFixture {
    static final long PATIENCE_MS = 60_000;
    static final Queue QUEUE = new ZjmsQueue("q");
    static final Topic TOPIC = new ZjmsTopic("t");

    /** Many tests have a listener fail, and its stack would bury a real failure's. */
    private static final Logger LOG = Logger.getLogger("org.zjms");

    static {
        LOG.setLevel(Level.SEVERE);
    }

    @TempDir
    Path scratch;

    Home home;
    ZjmsConnectionFactory factory;
    JMSContext context;

    @BeforeEach
    void openHome() throws Exception {
        home = new Home(scratch.resolve("home"), "");
        factory = home.factory();
        context = factory.createContext();
    }

    @AfterEach
    void closeHome() {
        try (Home closed = home) {
            context.close();
        }
    }

    void send(Destination destination, String... texts) {
        for (String text : texts) {
            context.createProducer().send(destination, text);
        }
    }

    Message receive(Destination destination) {
        try (JMSConsumer consumer = context.createConsumer(destination)) {
            Message message = consumer.receive(PATIENCE_MS);
            assertNotNull(message, "nothing came from " + destination);
            return message;
        }
    }

    /** The queue gives just these, in order. */
    void assertQueueHas(Queue queue, String... texts) throws JMSException {
        for (String text : texts) {
            assertEquals(text, receive(queue).getBody(String.class));
        }
        send(queue, "marker");
        assertEquals("marker", receive(queue).getBody(String.class));
    }

    static <T> T next(BlockingQueue<T> events) throws InterruptedException {
        T event = events.poll(PATIENCE_MS, TimeUnit.MILLISECONDS);
        assertNotNull(event, "nothing happened in time");
        return event;
    }

    static void waitUntil(Callable<Boolean> condition) throws Exception {
        long deadlineNs = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(PATIENCE_MS);
        while (!condition.call()) {
            if (System.nanoTime() > deadlineNs) {
                throw new AssertionError("the condition did not come true in time");
            }
            Thread.sleep(5);
        }
    }
}
