package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.StreamMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;

/** Java must be able to read whatever the library accepts. Set the system property fuzz.rounds for a longer run. */
class UnpackerFuzzTest extends HomeFixture {
    private static final List<Object> VALUES =
            List.of(true, (byte) -1, (short) 300, 70000, -5000000000L, 1.5f, 0.25, "größe", "x".repeat(40));

    @Test
    void everyMutatedMessageThatIsSentCanBeRead() throws Exception {
        Random random = new Random(1);
        int accepted = 0;
        try (Connection connection = factory.createConnection()) {
            ZjmsSession session = (ZjmsSession) connection.createSession();
            MessageConsumer consumer = session.createConsumer(TOPIC);
            connection.start();
            List<byte[]> seeds = seeds(session);
            long pointer = session.handle()
                    .call(parent ->
                            Native.producerNew(parent, ZjmsDestination.of(TOPIC).encoded()));
            Handle producer = session.handle().child("producer", pointer, Native::producerDestroy);
            for (int round = Integer.getInteger("fuzz.rounds", 5000); round > 0; round--) {
                byte[] seed = seeds.get(random.nextInt(seeds.size()));
                byte[] content = Arrays.copyOf(seed, seed.length + Envelope.CAPACITY);
                content[random.nextInt(seed.length)] = (byte) random.nextInt();
                content[random.nextInt(seed.length)] ^= (byte) (1 << random.nextInt(2 * Byte.SIZE));
                ZjmsMessage.Kind kind =
                        content[1] >= 0 && content[1] < 6 ? ZjmsMessage.Kind.values()[content[1]] : null;
                if (isSent(producer, content, seed.length)) {
                    ZjmsMessage received = (ZjmsMessage) consumer.receive(PATIENCE_MS);
                    assertEquals(kind, received.kind());
                    received.encode(new Packer());
                    accepted++;
                }
            }
        }
        assertTrue(accepted > 500, "only " + accepted + " were accepted");
    }

    private static boolean isSent(Handle producer, byte[] content, int size) {
        try {
            producer.run(
                    self -> Native.producerSend(self, null, content, size, DeliveryMode.NON_PERSISTENT, 4, 0, 0, 0));
            return true;
        } catch (JMSException e) {
            return false;
        }
    }

    private static List<byte[]> seeds(Session session) throws JMSException {
        MapMessage map = session.createMapMessage();
        StreamMessage stream = session.createStreamMessage();
        map.setChar("c", 'c');
        stream.writeBytes(new byte[3]);
        List<byte[]> seeds = new ArrayList<>();
        for (Message message : List.of(map, stream, session.createTextMessage("tin"), session.createBytesMessage())) {
            for (int i = 0; i < VALUES.size(); i++) {
                message.setObjectProperty("p" + i, VALUES.get(i));
            }
            message.setJMSType("order");
            message.setJMSCorrelationID("c1");
            message.setJMSReplyTo(QUEUE);
            Packer packer = new Packer();
            ((ZjmsMessage) message).encode(packer);
            seeds.add(Arrays.copyOf(packer.bytes(), packer.size()));
        }
        return seeds;
    }
}
