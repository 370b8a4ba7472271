package org.zjms;

import jakarta.jms.IllegalStateException;
import jakarta.jms.JMSException;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongConsumer;

/**
 * A native object that any thread may use or close at any time. It is destroyed once it is disposed of and its last
 * call has returned. Handles form a tree: disposing of one disposes of its children, and a tree that the application
 * has dropped is disposed of when it is collected.
 */
final class Handle {
    private static final Cleaner CLEANER = Cleaner.create();

    interface Call<T> {
        T call(long pointer) throws JMSException;
    }

    interface Action {
        void run(long pointer) throws JMSException;
    }

    private final String what;
    private final Handle parent;
    private final Resource resource;
    private final AtomicInteger closers = new AtomicInteger();

    private Handle(String what, Handle parent, Resource resource) {
        this.what = what;
        this.parent = parent;
        this.resource = resource;
    }

    static Handle root(String what, long pointer, LongConsumer destroy) {
        Resource resource = new Resource(null, pointer, destroy);
        Handle handle = new Handle(what, null, resource);
        CLEANER.register(handle, resource::dispose);
        return handle;
    }

    /** Takes over {@code pointer}, even when this handle has been disposed of meanwhile. */
    Handle child(String childWhat, long pointer, LongConsumer destroy) {
        Resource child = new Resource(resource, pointer, destroy);
        if (!resource.adopt(child)) {
            child.dispose();
        }
        return new Handle(childWhat, this, child);
    }

    <T> T call(Call<T> call) throws JMSException {
        long pointer = acquire();
        try {
            return call.call(pointer);
        } finally {
            release();
        }
    }

    /** Gives the pointer, which is valid until {@link #release}. Unlike {@link #call}, it allocates nothing. */
    long acquire() throws IllegalStateException {
        if (!resource.acquire()) {
            throw closed();
        }
        return resource.pointer;
    }

    void run(Action action) throws JMSException {
        call(pointer -> {
            action.run(pointer);
            return null;
        });
    }

    /** Runs an action that waits for listeners. */
    void runAfterListeners(Action action) throws JMSException {
        Shutdown.awaitListeners(tree(), () -> run(action));
    }

    /** Stands for all the handles that share this one's root, and keeps none of them from being collected. */
    Object tree() {
        return parent == null ? resource : parent.tree();
    }

    /** Does nothing once it is closed. It stays open only if the library refuses, as it does from a listener. */
    void close(Action closer) throws JMSException {
        Shutdown.awaitListeners(tree(), () -> closeHere(closer));
    }

    private void closeHere(Action closer) throws JMSException {
        if (!resource.acquire()) {
            return;
        }
        closers.incrementAndGet();
        boolean isRefused = false;
        try {
            closer.run(resource.pointer);
        } catch (JMSException e) {
            isRefused = Errors.Code.ESTATE.isCodeOf(e);
            throw e;
        } finally {
            if (isRefused) {
                closers.decrementAndGet();
            } else {
                resource.dispose();
            }
            release();
        }
    }

    void dispose() {
        resource.dispose();
    }

    boolean isOpen() {
        return resource.state.get() >= 0;
    }

    /** Whether the application has begun to close this or one of its parents. */
    boolean isClosing() {
        return closers.get() > 0 || (parent != null && parent.isClosing());
    }

    void checkOpen() throws IllegalStateException {
        if (!isOpen()) {
            throw closed();
        }
    }

    private IllegalStateException closed() {
        return new IllegalStateException("the " + what + " is closed", Errors.Code.ECLOSED.text());
    }

    void release() {
        resource.release();
        // Or the collector could close the connection under a call that is still waiting.
        Reference.reachabilityFence(this);
    }

    /** The part that the cleaner holds, which must not refer to any handle. */
    private static final class Resource {
        private static final int DISPOSED = Integer.MIN_VALUE;

        final Resource parent;
        final long pointer;
        final LongConsumer destroy;
        /** The number of calls in progress, with the DISPOSED bit. */
        final AtomicInteger state = new AtomicInteger();

        private Set<Resource> children;

        Resource(Resource parent, long pointer, LongConsumer destroy) {
            this.parent = parent;
            this.pointer = pointer;
            this.destroy = destroy;
        }

        boolean acquire() {
            int seen;
            do {
                seen = state.get();
            } while (seen >= 0 && !state.compareAndSet(seen, seen + 1));
            return seen >= 0;
        }

        void release() {
            if (state.decrementAndGet() == DISPOSED) {
                destroy.accept(pointer);
            }
        }

        void dispose() {
            if (!acquire()) {
                return;
            }
            state.updateAndGet(seen -> seen | DISPOSED);
            takeChildren().forEach(Resource::dispose);
            if (parent != null) {
                parent.disown(this);
            }
            release();
        }

        synchronized boolean adopt(Resource child) {
            if (children == null) {
                children = new HashSet<>();
            }
            return state.get() >= 0 && children.add(child);
        }

        private synchronized void disown(Resource child) {
            if (children != null) {
                children.remove(child);
            }
        }

        private synchronized List<Resource> takeChildren() {
            List<Resource> taken = children == null ? List.of() : List.copyOf(children);
            children = null;
            return taken;
        }
    }
}
