package org.zjms;

import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.Queue;
import jakarta.jms.QueueBrowser;
import java.util.Enumeration;
import java.util.NoSuchElementException;

/** Each enumeration has a native browser of its own, so that several can be read at once. */
final class ZjmsBrowser implements QueueBrowser {
    private final ZjmsSession session;
    private final Queue queue;
    private final String selector;
    /** This one only checks the queue and the selector, and is the parent of the others. */
    private final Handle handle;

    ZjmsBrowser(ZjmsSession session, Queue queue, String selector) throws JMSException {
        this.session = session;
        this.queue = queue;
        this.selector = selector == null || selector.isBlank() ? null : selector;
        handle = open(session.handle());
    }

    private Handle open(Handle parent) throws JMSException {
        parent.checkOpen();
        long pointer = session.handle()
                .call(self -> Native.browserNew(
                        self, ZjmsDestination.of(queue).encoded(), Texts.argument(selector, Errors.Code.ESELECTOR)));
        return parent.child("browser", pointer, Native::browserDestroy);
    }

    @Override
    public Queue getQueue() throws JMSException {
        handle.checkOpen();
        return queue;
    }

    @Override
    public String getMessageSelector() throws JMSException {
        handle.checkOpen();
        return selector;
    }

    @Override
    public Enumeration<Message> getEnumeration() throws JMSException {
        return new Scan(open(handle));
    }

    @Override
    public void close() {
        handle.dispose();
    }

    private final class Scan implements Enumeration<Message> {
        private final Handle scan;
        private byte[] next;

        Scan(Handle scan) {
            this.scan = scan;
        }

        @Override
        public synchronized boolean hasMoreElements() {
            if (next == null && scan.isOpen()) {
                next = Errors.unchecked(() -> scan.call(Native::browserNext));
                if (next == null) {
                    scan.dispose();
                }
            }
            return next != null;
        }

        @Override
        public synchronized Message nextElement() {
            if (!hasMoreElements()) {
                throw new NoSuchElementException("the browser has listed every message, or is closed");
            }
            Message message = ZjmsMessage.decode(next, session);
            next = null;
            return message;
        }
    }
}
