package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.logging.Level;
import java.util.logging.Logger;
import org.junit.jupiter.api.Test;

/** A live topic's gap that no message follows. */
class GapTest extends HomeFixture {
    private final BlockingQueue<String> heard = new LinkedBlockingQueue<>();

    private void listenWhileAPublisherDies() throws Exception {
        JMSConsumer consumer = context.createConsumer(TOPIC);
        String command = "exec \"$0\" topic:t < <(echo a; cat)";
        String tool = Program.BUILD.resolve("bin/zjms-send").toString();
        try (Program killed = home.start(List.of("bash", "-c", command, tool))) {
            assertEquals("a", consumer.receiveBody(String.class, PATIENCE_MS));
        }
        consumer.setMessageListener(message -> heard.add("a message"));
    }

    private void assertGapIsHeard() throws InterruptedException {
        String detail = next(heard);
        assertTrue(detail.startsWith("a consumer of topic:t missed an unknown number"), detail);
    }

    @Test
    void aGapListenerIsTold() throws Exception {
        context.setExceptionListener(new GapListener() {
            @Override
            public void onGap(JMSException gap) {
                heard.add(gap.getMessage());
            }

            @Override
            public void onException(JMSException failure) {
                heard.add("a failure");
            }
        });
        listenWhileAPublisherDies();
        assertGapIsHeard();
    }

    @Test
    void anyOtherExceptionListenerIsNotCalledAndTheGapIsLogged() throws Exception {
        Logger log = Logger.getLogger("org.zjms");
        Level level = log.getLevel();
        log.setLevel(Level.WARNING);
        log.setFilter(entry -> {
            if (entry.getMessage().contains("topic:t")) {
                heard.add(entry.getMessage());
            }
            return false;
        });
        try {
            context.setExceptionListener(failure -> heard.add("a failure"));
            listenWhileAPublisherDies();
            assertGapIsHeard();
        } finally {
            log.setFilter(null);
            log.setLevel(level);
        }
    }

    /** A close keeps quiet about a loss that an exception listener has had, so none may be set unasked. */
    @Test
    void withNoExceptionListenerASubscribersCloseReportsItsLostSends() {
        context.createSharedDurableConsumer(TOPIC, "stored").close();
        context.close();
        home.close();
        context = factory.createContext();
        context.setExceptionListener(failure -> {});
        context.setExceptionListener(null);
        context.createConsumer(TOPIC);

        context.createProducer().setDeliveryMode(DeliveryMode.NON_PERSISTENT).send(TOPIC, "a");

        assertEquals(
                "ZJMS_ENODISPATCHER",
                assertThrows(JMSRuntimeException.class, context::close).getErrorCode());
    }
}
