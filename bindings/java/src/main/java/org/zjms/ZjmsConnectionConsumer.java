package org.zjms;

import jakarta.jms.ConnectionConsumer;
import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.ServerSession;
import jakarta.jms.ServerSessionPool;
import jakarta.jms.Session;
import jakarta.jms.Topic;
import jakarta.jms.XASession;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import org.zjms.Subscription.Kind;

/**
 * Feeds an application server's pool of sessions. Each message is received by the session that will run it, so it is
 * acknowledged in that session's own transaction, local or XA. One consumer therefore moves from session to session.
 */
final class ZjmsConnectionConsumer implements ConnectionConsumer {
    /** A session that has waited this long goes back to its pool, which other connection consumers may share. */
    private static final long TURN_MS = 1000;

    private static final long RETRY_MS = 1000;

    /** A consumer, and the end of the last run that it loaded. */
    private record Seat(ZjmsConsumer consumer, CompletableFuture<Void> run) {
        /** Closing it sooner would have the messages of that run delivered again. */
        void leave() {
            run.thenRun(consumer.handle()::dispose);
        }
    }

    private final ZjmsConnection connection;
    private final Subscription subscription;
    private final ServerSessionPool pool;
    private final int most;
    /** Holds the consumer until the first server session does. */
    private final ZjmsSession first;

    private final Thread thread = new Thread(this::feed, "zjms-connection-consumer");
    private final Handle handle;
    private Seat seat;

    private ZjmsConnectionConsumer(
            ZjmsConnection connection, Subscription subscription, ServerSessionPool pool, int most)
            throws JMSException {
        this.connection = connection;
        this.subscription = subscription;
        this.pool = pool;
        this.most = most;
        first = connection.openSession(Session.CLIENT_ACKNOWLEDGE, ZjmsSession.Domain.ANY);
        try {
            seat = new Seat(first.consume(subscription), CompletableFuture.completedFuture(null));
        } catch (JMSException e) {
            first.handle().dispose();
            throw e;
        }
        handle = connection.handle().child("connection consumer", 0, unused -> thread.interrupt());
    }

    static ConnectionConsumer start(ZjmsConnection connection, Subscription wanted, ServerSessionPool pool, int most)
            throws JMSException {
        connection.handle().checkOpen();
        if (pool == null) {
            throw Errors.of(Errors.Code.EINVAL, "a connection consumer needs a pool of sessions");
        }
        // A live subscription belongs to one session, but a shared one can pass between them.
        Subscription subscription = wanted.kind() == Kind.PLAIN && wanted.destination() instanceof Topic
                ? new Subscription(
                        Kind.SHARED,
                        wanted.destination(),
                        "connection-consumer-" + UUID.randomUUID(),
                        wanted.selector(),
                        false)
                : wanted;
        ZjmsConnectionConsumer consumer = new ZjmsConnectionConsumer(connection, subscription, pool, Math.max(most, 1));
        consumer.thread.start();
        return consumer;
    }

    @Override
    public ServerSessionPool getServerSessionPool() throws JMSException {
        handle.checkOpen();
        return pool;
    }

    @Override
    public void close() {
        handle.dispose();
        try {
            // A pool that ignores interrupts must not make this hang.
            thread.join(thread == Thread.currentThread() ? 1 : TURN_MS + RETRY_MS);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private boolean isRunning() {
        return handle.isOpen() && !handle.isClosing();
    }

    private void feed() {
        try {
            while (isRunning()) {
                try {
                    feedOne(pool.getServerSession());
                } catch (JMSException e) {
                    pauseAfter(e);
                } catch (RuntimeException e) {
                    pauseAfter(Errors.withCause(new JMSException("the pool of sessions failed: " + e), e));
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            seat.leave();
            first.handle().dispose();
        }
    }

    private void pauseAfter(JMSException failure) throws InterruptedException {
        if (isRunning()) {
            connection.report(failure);
            TimeUnit.MILLISECONDS.sleep(RETRY_MS);
        }
    }

    private void feedOne(ServerSession server) throws JMSException, InterruptedException {
        try {
            if (!(server.getSession() instanceof ZjmsSession session)) {
                throw new IllegalStateException("a server session must hold a session of zjms");
            }
            // A session that was loaded and then not run must run those messages first.
            if (isRunning() && !session.isLoaded()) {
                moveTo(session);
                load(session);
            }
        } finally {
            // This is also the only way to give an empty session back to its pool.
            boolean isInterrupted = Thread.interrupted();
            server.start();
            if (isInterrupted) {
                thread.interrupt();
            }
        }
    }

    private void moveTo(ZjmsSession session) throws JMSException, InterruptedException {
        Seat old = seat;
        if (old.consumer.session() == session && old.consumer.handle().isOpen()) {
            return;
        }
        // An unshared subscription has one consumer at a time, and a shared one would end if it had none.
        if (subscription.kind() == Kind.DURABLE) {
            try {
                old.run.get();
            } catch (ExecutionException e) {
                throw new AssertionError("a run never fails", e);
            }
            old.consumer.close();
        }
        seat = new Seat(new ZjmsConsumer(session, subscription), CompletableFuture.completedFuture(null));
        old.leave();
    }

    private void load(ZjmsSession session) throws JMSException {
        ZjmsConsumer consumer = seat.consumer;
        // Where each message is acknowledged by itself, one that fails must not take others back with it.
        int limit = session.isAutomatic() || session instanceof XASession ? 1 : most;
        List<Message> messages = new ArrayList<>();
        Message message = consumer.receiveDeferred(TURN_MS);
        if (message == null) {
            return;
        }
        // It is loaded at once, so that a later receive that fails cannot leave a message to be committed unseen.
        Seat loaded = new Seat(consumer, new CompletableFuture<>());
        seat = loaded;
        session.load(() -> run(loaded, messages));
        while (message != null) {
            messages.add(message);
            message = messages.size() < limit ? consumer.receiveDeferred(Native.NO_WAIT) : null;
        }
    }

    private void run(Seat loaded, List<Message> messages) {
        try {
            MessageListener listener = loaded.consumer.session().getMessageListener();
            boolean isHandled = true;
            for (Message message : messages) {
                isHandled &= Callbacks.tolerate("message", () -> listener.onMessage(message));
            }
            loaded.consumer.settle(isHandled);
        } catch (JMSException e) {
            Callbacks.LOG.log(System.Logger.Level.DEBUG, "A session closed before its messages were settled", e);
        } finally {
            loaded.run.complete(null);
        }
    }
}
