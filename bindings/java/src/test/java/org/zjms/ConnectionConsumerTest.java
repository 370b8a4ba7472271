package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.ServerSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.XAConnection;
import jakarta.jms.XASession;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.IntStream;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ConnectionConsumerTest extends HomeFixture {
    private static final ZjmsQueue OUT = new ZjmsQueue("out");

    /** As an application server's. Its listener passes each message on, but fails the first time that it sees "7". */
    private static final class Pool implements ServerSessionPool {
        final BlockingQueue<ServerSession> idle = new LinkedBlockingQueue<>();
        final ExecutorService threads = Executors.newCachedThreadPool();

        @Override
        public ServerSession getServerSession() throws JMSException {
            try {
                return idle.take();
            } catch (InterruptedException e) {
                throw new JMSException("interrupted");
            }
        }

        final class Member implements ServerSession {
            final Session session;
            final byte number = (byte) idle.size();
            boolean hasFailed;

            Member(Session session) throws JMSException {
                this.session = session;
                session.setMessageListener(message -> Errors.runUnchecked(() -> passOn(message)));
                idle.add(this);
            }

            void passOn(Message message) throws JMSException {
                if (message.getBody(String.class).equals("7") && !message.getJMSRedelivered()) {
                    hasFailed = true;
                    throw new JMSException("the test's own failure");
                }
                session.createProducer(OUT).send(message);
            }

            @Override
            public Session getSession() {
                return session;
            }

            @Override
            public void start() {
                threads.submit(() -> {
                    hasFailed = false;
                    if (session instanceof XASession xa) {
                        runInBranch(xa.getXAResource());
                    } else {
                        session.run();
                        if (session.getTransacted()) {
                            (hasFailed ? (Errors.Action) session::rollback : (Errors.Action) session::commit).run();
                        }
                    }
                    return idle.add(this);
                });
            }

            void runInBranch(XAResource resource) throws Exception {
                Xid xid = new ZjmsXid(1, new byte[] {number}, new byte[0]);
                resource.start(xid, XAResource.TMNOFLAGS);
                session.run();
                resource.end(xid, XAResource.TMSUCCESS);
                if (hasFailed) {
                    resource.rollback(xid);
                } else {
                    resource.commit(xid, true);
                }
            }
        }
    }

    @ParameterizedTest
    @CsvSource({
        "queue,auto",
        "queue,local",
        "queue,xa",
        "topic,auto",
        "topic,xa",
        "durable,auto",
        "durable,local",
        "durable,xa",
        "shared,local",
        "sharedDurable,auto"
    })
    void eachMessageIsHandledOnceInTheServerSessionsOwnTransaction(String source, String mode) throws Exception {
        factory.setClientID("server");
        Pool pool = new Pool();
        try (XAConnection connection = factory.createXAConnection()) {
            for (int i = 0; i < 3; i++) {
                pool
                .new Member(
                        mode.equals("xa")
                                ? connection.createXASession()
                                : connection.createSession(mode.equals("local"), Session.AUTO_ACKNOWLEDGE));
            }
            ConnectionConsumer consumer =
                    switch (source) {
                        case "queue" -> connection.createConnectionConsumer(QUEUE, null, pool, 4);
                        case "topic" -> connection.createConnectionConsumer(TOPIC, null, pool, 4);
                        case "durable" -> connection.createDurableConnectionConsumer(TOPIC, "s", null, pool, 4);
                        case "shared" -> connection.createSharedConnectionConsumer(TOPIC, "s", null, pool, 4);
                        default -> connection.createSharedDurableConnectionConsumer(TOPIC, "s", null, pool, 4);
                    };
            List<String> sent = IntStream.range(0, 40).mapToObj(String::valueOf).toList();
            send(source.equals("queue") ? QUEUE : TOPIC, sent.toArray(String[]::new));
            connection.start();

            List<String> handled = new ArrayList<>();
            while (handled.size() < sent.size()) {
                handled.add(receive(OUT).getBody(String.class));
            }
            assertEquals(Set.copyOf(sent), new TreeSet<>(handled));
            consumer.close();
            waitUntil(() -> pool.idle.size() == 3);
        } finally {
            pool.threads.shutdown();
            pool.threads.awaitTermination(PATIENCE_MS, TimeUnit.MILLISECONDS);
        }
        assertQueueHas(OUT);
        assertQueueHas(QUEUE);
    }
}
