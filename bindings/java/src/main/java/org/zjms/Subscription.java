package org.zjms;

import jakarta.jms.Destination;

/** Which messages a consumer takes. Only the kinds that are stored have a name. */
record Subscription(Kind kind, Destination destination, String name, String selector, boolean noLocal) {
    /** The native code knows these by their order. */
    enum Kind {
        PLAIN,
        DURABLE,
        SHARED,
        SHARED_DURABLE
    }

    static Subscription plain(Destination destination, String selector, boolean noLocal) {
        return new Subscription(Kind.PLAIN, destination, null, selector, noLocal);
    }
}
