package org.zjms;

import jakarta.jms.ExceptionListener;
import jakarta.jms.JMSException;

/**
 * An exception listener that also hears of a live topic's gap that no message follows, as when a publisher has died.
 * Any other is not told, because containers close a connection whose exception listener is called, and would so miss
 * more. The gap is then logged.
 */
public interface GapListener extends ExceptionListener {
    /** The message of {@code gap} names the topic. The connection and its consumers still work. */
    void onGap(JMSException gap);
}
