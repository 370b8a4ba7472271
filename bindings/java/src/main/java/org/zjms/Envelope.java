package org.zjms;

import java.nio.ByteBuffer;
import java.util.HexFormat;

/** What send and delivery fill in, as zjms_message_encode writes it. Its texts stay encoded until they are needed. */
record Envelope(
        ByteBuffer origin,
        long sequence,
        ByteBuffer destination,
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
        Envelope envelope = new Envelope(
                in.nil() ? null : in.slice(),
                in.integer(),
                in.nil() ? null : in.slice(),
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
        String hex = HexFormat.of().formatHex(origin.array(), origin.position(), origin.limit());
        return "ID:" + hex + "-" + Long.toUnsignedString(sequence);
    }
}
