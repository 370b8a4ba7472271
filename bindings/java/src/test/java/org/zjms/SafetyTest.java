package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.Destination;
import jakarta.jms.IllegalStateException;
import jakarta.jms.InvalidClientIDException;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.io.File;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.FutureTask;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

/** No use of the API may crash the JVM, hang it or leak native resources. */
class SafetyTest extends HomeFixture {
    private static Thread startReceiving(Runnable receive) throws Exception {
        Thread thread = new Thread(receive);
        thread.start();
        waitUntil(() -> Arrays.stream(thread.getStackTrace())
                .anyMatch(frame -> frame.getMethodName().equals("consumerReceive")));
        return thread;
    }

    @Test
    void closingAnyOwnerEndsAWaitingReceiveWithNull() throws Exception {
        for (int owner = 0; owner < 3; owner++) {
            try (Connection connection = factory.createConnection()) {
                Session session = connection.createSession();
                MessageConsumer consumer = session.createConsumer(QUEUE);
                connection.start();
                FutureTask<Message> receive = new FutureTask<>(consumer::receive);
                startReceiving(receive);

                List.<AutoCloseable>of(consumer, session, connection).get(owner).close();

                assertNull(receive.get());
                assertThrows(IllegalStateException.class, consumer::receive);
            }
        }
    }

    @Test
    void anInterruptEndsAReceiveAndLeavesTheConsumerWhole() throws Exception {
        try (Connection connection = factory.createConnection()) {
            MessageConsumer consumer = connection.createSession().createConsumer(QUEUE);
            connection.start();
            FutureTask<Boolean> receive = new FutureTask<>(() -> {
                assertInstanceOf(
                        InterruptedException.class,
                        assertThrows(JMSException.class, consumer::receive).getCause());
                assertThrows(JMSException.class, () -> consumer.receive(PATIENCE_MS));
                return Thread.interrupted();
            });
            startReceiving(receive).interrupt();
            assertTrue(receive.get());

            send(QUEUE, "a");
            assertEquals("a", consumer.receive().getBody(String.class));
        }
    }

    @Test
    void moreVirtualThreadsThanCarriersCanWaitAndBeInterrupted() throws Exception {
        assumeTrue(Runtime.version().feature() >= 21, "virtual threads need Java 21");
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        BlockingQueue<String> events = new LinkedBlockingQueue<>();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 2 * Runtime.getRuntime().availableProcessors(); i++) {
            threads.add((Thread) start.invoke(null, (Runnable) () -> {
                try (JMSContext own = factory.createContext()) {
                    JMSConsumer consumer = own.createConsumer(TOPIC);
                    events.add("subscribed");
                    events.add(consumer.receiveBody(String.class));
                    consumer.receive();
                } catch (JMSRuntimeException e) {
                    events.add(e.getMessage());
                }
            }));
            assertEquals("subscribed", next(events));
        }
        send(TOPIC, "a");
        for (Thread unused : threads) {
            assertEquals("a", next(events));
        }
        for (Thread thread : threads) {
            thread.interrupt();
            assertEquals("the receive was interrupted", next(events));
        }
    }

    @Test
    void threadsThatShareASessionWhileItClosesGetOnlyExceptions() throws Exception {
        Random random = new Random(14);
        BlockingQueue<Throwable> surprises = new LinkedBlockingQueue<>();
        for (int round = 0; round < 60; round++) {
            Connection connection = factory.createConnection();
            Session session = connection.createSession(round % 4);
            Destination destination = round % 3 == 0 ? TOPIC : QUEUE;
            MessageConsumer consumer = session.createConsumer(destination);
            MessageConsumer listening = session.createConsumer(destination);
            MessageProducer producer = session.createProducer(destination);
            connection.start();
            List<Errors.Action> uses = List.of(
                    () -> consumer.receive(2),
                    consumer::receiveNoWait,
                    () -> producer.send(session.createTextMessage("a")),
                    () -> listening.setMessageListener(message -> {}),
                    () -> session.createBrowser(QUEUE).getEnumeration().hasMoreElements(),
                    () -> session.createConsumer(destination).close(),
                    session.getTransacted() ? session::commit : session::recover);
            CountDownLatch calls = new CountDownLatch(1 + random.nextInt(200));
            List<Thread> threads = new ArrayList<>();
            for (Errors.Action use : uses) {
                Thread thread = new Thread(() -> useUntilClosed(session, use, calls));
                thread.setUncaughtExceptionHandler((same, e) -> surprises.add(e));
                thread.start();
                threads.add(thread);
            }
            calls.await();
            List<AutoCloseable> objects = new ArrayList<>(List.of(consumer, listening, producer, session, connection));
            Collections.shuffle(objects, random);
            for (AutoCloseable object : objects) {
                threads.get(random.nextInt(threads.size())).interrupt();
                object.close();
            }
            for (Thread thread : threads) {
                thread.join();
            }
        }
        assertEquals(List.of(), List.copyOf(surprises));
    }

    private static void useUntilClosed(Session session, Errors.Action use, CountDownLatch calls) {
        while (((ZjmsSession) session).handle().isOpen()) {
            try {
                use.run();
            } catch (JMSException | JMSRuntimeException e) {
                Thread.yield();
            }
            calls.countDown();
        }
    }

    @Test
    void aConnectionThatIsDroppedIsClosedWhenItIsCollected() throws Exception {
        send(QUEUE, "a");
        factory.setClientID("only");
        receiveAndDrop();
        waitUntil(() -> {
            System.gc();
            try (Connection successor = factory.createConnection()) {
                return true;
            } catch (InvalidClientIDException e) {
                return false;
            }
        });
        assertTrue(receive(QUEUE).getJMSRedelivered());
    }

    private void receiveAndDrop() throws JMSException {
        Connection connection = factory.createConnection();
        connection.setExceptionListener(failure -> {});
        connection.start();
        connection
                .createSession(Session.CLIENT_ACKNOWLEDGE)
                .createConsumer(QUEUE)
                .receive();
    }

    @Test
    void aConnectionWithAListenerIsNotCollected() throws Exception {
        BlockingQueue<Message> messages = new LinkedBlockingQueue<>();
        factory.createContext().createConsumer(QUEUE).setMessageListener(messages::add);
        System.gc();
        send(QUEUE, "a");
        ((ZjmsMessage) next(messages)).session().connection().close();
    }

    @Test
    void closingFreesDescriptorsAndThreadsWithoutTheCollector() throws Exception {
        List<Connection> kept = new ArrayList<>();
        int descriptors = new File("/proc/self/fd").list().length;
        for (int i = 0; i < 100; i++) {
            try (Connection connection = factory.createConnection()) {
                BlockingQueue<Message> messages = new LinkedBlockingQueue<>();
                connection.createSession().createConsumer(QUEUE).setMessageListener(messages::add);
                connection.start();
                send(QUEUE, "a");
                next(messages);
                kept.add(connection);
            }
        }
        waitUntil(() -> new File("/proc/self/fd").list().length < descriptors + kept.size() / 2);
        waitUntil(() -> Thread.getAllStackTraces().keySet().stream()
                .noneMatch(thread -> thread.getName().matches("zjms-(listener|keep-alive)")));
    }

    @Test
    void whateverAListenerThrowsBringsTheMessageAgain() throws Exception {
        BlockingQueue<Integer> counts = new LinkedBlockingQueue<>();
        try (JMSContext listening = factory.createContext()) {
            listening.createConsumer(QUEUE).setMessageListener(message -> {
                int count = Errors.unchecked(() -> message.getIntProperty("JMSXDeliveryCount"));
                counts.add(count);
                if (count == 1) {
                    throw new ArithmeticException("the test's own failure");
                } else if (count == 2) {
                    overflowTheStack();
                } else if (count == 3) {
                    listening.close();
                }
            });
            send(QUEUE, "a");
            for (int count = 1; count <= 4; count++) {
                assertEquals(count, next(counts));
            }
        }
        assertQueueHas(QUEUE);
    }

    private static int overflowTheStack() {
        return overflowTheStack() + 1;
    }

    @Test
    void aMessageThatDoesNotFitInTheHeapIsNotLost() throws Exception {
        context.createProducer().send(QUEUE, new byte[40 << 20]);
        assertEquals(
                "out of memory",
                home.start(Program.briefJava(Program.CLASS_PATH, "-Xmx24m", SmallHeap.class.getName()))
                        .finish(""));
        assertEquals(40 << 20, receive(QUEUE).getBody(byte[].class).length);
    }

    static final class SmallHeap {
        public static void main(String[] arguments) {
            try (JMSContext context = new ZjmsConnectionFactory().createContext()) {
                context.createConsumer(new ZjmsQueue("q")).receive();
            } catch (OutOfMemoryError e) {
                System.out.println("out of memory");
            }
        }
    }

    @Test
    void aListenerKeepsTheProgramRunningAndMayExitIt() throws Exception {
        try (Program program = home.start(Program.briefJava(Program.CLASS_PATH, Listener.class.getName()))) {
            assertEquals("main has ended", program.readLine());
            send(QUEUE, "a");
            assertEquals("a", program.finish(""));
        }
    }

    static final class Listener {
        public static void main(String[] arguments) {
            new ZjmsConnectionFactory()
                    .createContext()
                    .createConsumer(new ZjmsQueue("q"))
                    .setMessageListener(message -> {
                        System.out.println(Errors.unchecked(() -> message.getBody(String.class)));
                        System.exit(0);
                    });
            System.out.println("main has ended");
        }
    }

    @Test
    void aShutdownHookMayCloseTheConnectionOfAListenerThatExits() throws Exception {
        send(QUEUE, "a");
        assertEquals(
                "closed",
                home.start(Program.briefJava(Program.CLASS_PATH, Hooked.class.getName()))
                        .finish(""));
        assertEquals(
                Set.of("a", "last"),
                Set.of(receive(QUEUE).getBody(String.class), receive(QUEUE).getBody(String.class)));
    }

    static final class Hooked {
        public static void main(String[] arguments) throws JMSException {
            Destination queue = new ZjmsQueue("q");
            Connection connection = new ZjmsConnectionFactory().createConnection();
            Session session = connection.createSession();
            MessageConsumer consumer = session.createConsumer(queue);
            MessageProducer producer = session.createProducer(queue);
            producer.setDeliveryMode(DeliveryMode.NON_PERSISTENT);
            consumer.setMessageListener(message -> {
                Errors.runUnchecked(() -> producer.send(session.createTextMessage("last")));
                System.exit(0);
            });
            Runtime.getRuntime()
                    .addShutdownHook(new Thread(() -> Errors.runUnchecked(() -> {
                        connection.stop();
                        consumer.setMessageListener(null);
                        consumer.close();
                        session.close();
                        connection.close();
                        System.out.println("closed");
                    })));
            connection.start();
        }
    }

    @Test
    void theExceptionListenerHearsOfADispatcherThatStaysAway() throws Exception {
        BlockingQueue<JMSException> failures = new LinkedBlockingQueue<>();
        factory.setSetting("connect_timeout", "1s");
        try (JMSContext watching = factory.createContext()) {
            watching.setExceptionListener(failures::add);
            // The short timeout also applies to the first contact with the dispatcher.
            waitUntil(() -> {
                try {
                    return watching.createConsumer(QUEUE) != null;
                } catch (JMSRuntimeException e) {
                    assertEquals("ZJMS_ENODISPATCHER", e.getErrorCode());
                    return false;
                }
            });
            home.close();
            assertEquals("ZJMS_ENODISPATCHER", next(failures).getErrorCode());
        }
    }
}
