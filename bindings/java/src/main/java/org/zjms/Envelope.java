package org.zjms;

import java.util.HexFormat;

/**
 * What send and delivery fill in, as zjms_message_encode writes it for a message that was sent. The destination is
 * given by its place in those bytes, and the id is spelled only when it is needed.
 */
record Envelope(
        long originHigh,
        long originLow,
        long sequence,
        int destinationStart,
        int destinationEnd,
        boolean isPersistent,
        int priority,
        long timestamp,
        long expiration,
        long deliveryTime,
        int deliveryCount,
        long missed,
        boolean hasMissedUnknown,
        long deliveryTag) {
    /** More than any envelope takes. */
    static final int CAPACITY = 512;

    private static final int FIELDS = 12;

    static Envelope read(Unpacker in) {
        int fields = in.count();
        in.size();
        long originHigh = in.unsigned(Long.BYTES);
        long originLow = in.unsigned(Long.BYTES);
        long sequence = in.integer();
        int size = in.size();
        int start = in.pass(size);
        Envelope envelope = new Envelope(
                originHigh,
                originLow,
                sequence,
                start,
                start + size,
                in.flag(),
                (int) in.integer(),
                in.integer(),
                in.integer(),
                in.integer(),
                (int) in.integer(),
                in.integer(),
                in.flag(),
                in.integer());
        in.skip(fields - FIELDS);
        return envelope;
    }

    String id() {
        HexFormat hex = HexFormat.of();
        return "ID:" + hex.toHexDigits(originHigh) + hex.toHexDigits(originLow) + "-" + Long.toUnsignedString(sequence);
    }
}
