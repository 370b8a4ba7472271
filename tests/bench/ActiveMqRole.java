import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import javax.jms.*;
import org.apache.activemq.ActiveMQConnectionFactory;

/** What role.c does, for ActiveMQ's Java client. The offsets and numbers are those of board.h, role.h and load.h. */
public final class ActiveMqRole {
    static final int PHASE = 0, PRODUCERS = 64, CONSUMERS = 1088, PROBE = 7488, SAMPLES = 7552, SAMPLE_NS = 7616;
    static final int TALLY_SIZE = 64, READY = 8, FIRST_NS = 16, MAX_SAMPLES = 1 << 22;
    static final int SETTING_UP = 0, MEASURING = 2, STOPPING = 3;
    static final int NON_PERSISTENT = 0, SYNCHRONOUS = 1;
    static final int SEQUENCE = 0, STREAM = 8, IS_LAST = 12;
    static final int TRANSACTION_SIZE = 1000, ACKNOWLEDGE_EVERY = 100;
    static final VarHandle WORD = MethodHandles.byteBufferViewVarHandle(long[].class, ByteOrder.nativeOrder());

    final Map<String, Integer> settings = new HashMap<>();
    final ByteBuffer board;
    final String name;
    final boolean queue;
    final boolean roundTrip;
    final int sending;

    ActiveMqRole(String name, String settingsText) throws Exception {
        for (String pair : settingsText.split(",")) {
            settings.put(pair.split("=")[0], Integer.valueOf(pair.split("=")[1]));
        }
        FileChannel file = FileChannel.open(Path.of("board"), StandardOpenOption.READ, StandardOpenOption.WRITE);
        board = file.map(FileChannel.MapMode.READ_WRITE, 0, file.size());
        this.name = name;
        queue = settings.get("queue") != 0;
        roundTrip = settings.get("round_trip") != 0;
        sending = settings.get("sending");
    }

    long read(int offset) {
        return (long) WORD.getAcquire(board, offset);
    }

    void write(int offset, long value) {
        WORD.setRelease(board, offset, value);
    }

    static void fail(Throwable cause) {
        cause.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    Connection connect() throws JMSException {
        var factory = new ActiveMQConnectionFactory("tcp://127.0.0.1:" + settings.get("port")
            + "?tcpNoDelay=true&socketBufferSize=262144&ioBufferSize=65536&wireFormat.tightEncodingEnabled=false");
        factory.setCopyMessageOnSend(false);
        factory.setWatchTopicAdvisories(false);
        factory.setCheckForDuplicates(false);
        factory.setDispatchAsync(!roundTrip);
        factory.setAlwaysSessionAsync(queue && !roundTrip);
        factory.setOptimizeAcknowledge(!queue);
        factory.setUseAsyncSend(sending != SYNCHRONOUS);
        Connection connection = factory.createConnection();
        connection.start();
        return connection;
    }

    Destination destination(Session session, String suffix) throws JMSException {
        return queue ? session.createQueue(name + suffix) : session.createTopic(name + suffix);
    }

    MessageProducer producer(Session session, String suffix) throws JMSException {
        MessageProducer producer = session.createProducer(destination(session, suffix));
        producer.setDeliveryMode(sending == NON_PERSISTENT ? DeliveryMode.NON_PERSISTENT : DeliveryMode.PERSISTENT);
        producer.setDisableMessageTimestamp(true);
        return producer;
    }

    ByteBuffer newBody() {
        return ByteBuffer.allocate(settings.get("size"));
    }

    static Message pack(Session session, ByteBuffer body) throws JMSException {
        BytesMessage message = session.createBytesMessage();
        message.writeBytes(body.array());
        return message;
    }

    static void unpack(Message message, ByteBuffer body) throws JMSException {
        if (((BytesMessage) message).readBytes(body.array()) != body.capacity()) {
            throw new IllegalArgumentException("a body arrived with another size");
        }
    }

    static void checkSequence(ByteBuffer body, long expected) {
        if (body.getLong(SEQUENCE) != expected) {
            throw new IllegalArgumentException(body.getLong(SEQUENCE) + " arrived in the place of " + expected);
        }
    }

    void probe() throws Exception {
        Connection connection = null;
        while (connection == null) {
            try {
                connection = connect();
            } catch (JMSException notUpYet) {
                write(PROBE + READY, 1);
                Thread.sleep(10);
            }
        }
        Session session = connection.createSession(false, Session.AUTO_ACKNOWLEDGE);
        MessageConsumer consumer = session.createConsumer(destination(session, ".probe"));
        producer(session, ".probe").send(pack(session, newBody()));
        consumer.receive();
        write(PROBE + FIRST_NS, System.nanoTime());
        connection.close();
    }

    /** Waits until one more may be sent, and returns how many may have been sent before the next look. */
    long brake(long sent) {
        int consumers = settings.get("consume_later") != 0 ? 0 : settings.get("consumers");
        while (true) {
            long allowed = Long.MAX_VALUE;
            for (int i = 0; i < consumers; i++) {
                allowed = Math.min(allowed, read(CONSUMERS + i * TALLY_SIZE) + settings.get("lead"));
            }
            if (sent < allowed) {
                return allowed;
            }
            LockSupport.parkNanos(100_000);
        }
    }

    void recordSample(long elapsedNs) {
        int count = (int) read(SAMPLES);
        if (read(PHASE) == MEASURING && count < MAX_SAMPLES) {
            write(SAMPLE_NS + 8 * count, elapsedNs);
            write(SAMPLES, count + 1);
        }
    }

    /** The broker syncs each asynchronous send by itself, so its best way to pipeline is a transaction. */
    void produce(int index) throws Exception {
        boolean commits = sending != NON_PERSISTENT && sending != SYNCHRONOUS;
        int tally = PRODUCERS + index * TALLY_SIZE;
        Connection connection = connect();
        Session session = connection.createSession(commits, Session.AUTO_ACKNOWLEDGE);
        MessageProducer producer = producer(session, "");
        MessageConsumer replies = roundTrip ? session.createConsumer(destination(session, ".replies")) : null;
        ByteBuffer body = newBody().putInt(STREAM, index);
        write(tally + READY, 1);
        while (read(PHASE) == SETTING_UP) {
            Thread.sleep(1);
        }
        long sent = 0;
        long allowed = 0;
        for (boolean last = false; !last; write(tally, sent)) {
            if (sent >= allowed) {
                allowed = brake(sent);
            }
            last = read(PHASE) == STOPPING;
            long startedNs = roundTrip ? System.nanoTime() : 0;
            producer.send(pack(session, body.putLong(SEQUENCE, sent++).putInt(IS_LAST, last ? 1 : 0)));
            if (commits && (last || sent % TRANSACTION_SIZE == 0)) {
                session.commit();
            }
            if (roundTrip) {
                unpack(replies.receive(), body);
                checkSequence(body, sent - 1);
                recordSample(System.nanoTime() - startedNs);
            }
        }
        connection.close();
    }

    void startProducers() throws InterruptedException {
        Thread[] threads = new Thread[settings.get("producers")];
        for (int i = 0; i < threads.length; i++) {
            int index = i;
            threads[i] = new Thread(() -> {
                try {
                    produce(index);
                } catch (Exception cause) {
                    fail(cause);
                }
            });
            threads[i].start();
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }

    /** Persistent messages are settled in transactions, as the broker otherwise syncs for each acknowledgement. */
    void consume() throws Exception {
        int tally = CONSUMERS + settings.get("index") * TALLY_SIZE;
        boolean commits = sending != NON_PERSISTENT;
        Connection connection = connect();
        int mode = queue ? Session.CLIENT_ACKNOWLEDGE : Session.AUTO_ACKNOWLEDGE;
        Session session = connection.createSession(commits, mode);
        MessageProducer replies = roundTrip ? producer(session, ".replies") : null;
        long[] expected = new long[settings.get("producers")];
        CountDownLatch openStreams = new CountDownLatch(expected.length);
        ByteBuffer body = newBody();
        session.createConsumer(destination(session, "")).setMessageListener(message -> {
            try {
                unpack(message, body);
                checkSequence(body, expected[body.getInt(STREAM)]++);
                long received = read(tally) + 1;
                boolean last = body.getInt(IS_LAST) != 0;
                if (roundTrip) {
                    replies.send(pack(session, body));
                }
                if (queue && (last || received % ACKNOWLEDGE_EVERY == 0)) {
                    if (commits) {
                        session.commit();
                    } else {
                        message.acknowledge();
                    }
                }
                write(tally, received);
                if (last) {
                    openStreams.countDown();
                }
            } catch (Exception cause) {
                fail(cause);
            }
        });
        write(tally + READY, 1);
        openStreams.await();
        connection.close();
    }

    public static void main(String[] arguments) {
        try {
            ActiveMqRole role = new ActiveMqRole(arguments[1], arguments[2]);
            if (arguments[0].equals("probe")) {
                role.probe();
            } else if (arguments[0].equals("produce")) {
                role.startProducers();
            } else {
                role.consume();
            }
            System.exit(0);
        } catch (Exception cause) {
            fail(cause);
        }
    }
}
