package org.zjms;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSRuntimeException;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageFormatException;
import jakarta.jms.MessageFormatRuntimeException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.StreamMessage;
import java.io.Serializable;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.Test;

class MessageTest extends HomeFixture {
    record Order(String item) implements Serializable {}

    private static final String PROPERTIES = "\"properties\":{\"a\":null,\"b\":true,\"c\":{\"byte\":-1},"
            + "\"d\":{\"short\":-300},\"e\":{\"int\":70000},\"f\":-5000000000,\"g\":{\"float\":1.5},\"h\":0.25,\"i\":\"größe\"";
    private static final List<String> BODIES = List.of(
            "\"text\":\"tin 😀\"",
            "\"bytes\":\"AAAABwACaGk=\"",
            "\"map\":{\"c\":{\"char\":\"x\"},\"raw\":{\"bytes\":\"AQI=\"}}",
            "\"stream\":[{\"int\":7},null,\"z\"]",
            "\"object\":\"rO0ABXQAAmhp\"");

    @Test
    void everyBodyAndPropertyTypeCrossesFromCAndBack() throws Exception {
        String headers = "\"type\":\"order\",\"correlation_id\":\"c1\",\"reply_to\":\"topic:replies\",";
        for (String body : BODIES) {
            home.tool("{" + headers + PROPERTIES + "}," + body + "}", "zjms-send", "--json", "queue:q");
        }
        List<Message> messages = BODIES.stream().map(body -> receive(QUEUE)).toList();

        assertEquals("tin 😀", messages.get(0).getBody(String.class));
        assertEquals(7, ((BytesMessage) messages.get(1)).readInt());
        assertEquals("hi", ((BytesMessage) messages.get(1)).readUTF());
        assertEquals('x', ((MapMessage) messages.get(2)).getObject("c"));
        assertArrayEquals(new byte[] {1, 2}, ((MapMessage) messages.get(2)).getBytes("raw"));
        assertEquals(7, ((StreamMessage) messages.get(3)).readObject());
        assertEquals("hi", ((ObjectMessage) messages.get(4)).getObject());
        Map<String, Object> properties = Map.of(
                "b",
                true,
                "c",
                (byte) -1,
                "d",
                (short) -300,
                "e",
                70000,
                "f",
                -5000000000L,
                "g",
                1.5f,
                "h",
                0.25,
                "i",
                "größe",
                "JMSXDeliveryCount",
                1);
        for (int i = 0; i < BODIES.size(); i++) {
            Message message = messages.get(i);
            for (String name : properties.keySet()) {
                assertEquals(properties.get(name), message.getObjectProperty(name));
            }
            assertTrue(message.propertyExists("a"));
            assertEquals(new ZjmsTopic("replies"), message.getJMSReplyTo());

            context.createProducer().send(new ZjmsQueue("back"), message);
            String line = home.tool("", "zjms-recv", "--json", "--count", "1", "queue:back");
            for (String part : List.of(
                    PROPERTIES, BODIES.get(i), message.getJMSMessageID(), "\"order\"", "\"c1\"", "topic:replies")) {
                assertTrue(line.contains(part), line + " lacks " + part);
            }
        }
    }

    private static Object randomValue(Random random) {
        long bits = random.nextLong() >> random.nextInt(Long.SIZE);
        int size = random.nextInt(1 << random.nextInt(18));
        byte[] bytes = new byte[size];
        random.nextBytes(bytes);
        int[] characters = random.ints(size / 2, 0, 0xd800)
                .map(each -> each % 3 == 0 ? each + 0x10000 : each >> 8)
                .toArray();
        Object[] choices = {
            null,
            bits < 0,
            (byte) bits,
            (short) bits,
            (char) bits,
            (int) bits,
            bits,
            Float.intBitsToFloat((int) bits),
            Double.longBitsToDouble(bits),
            new String(characters, 0, characters.length),
            bytes
        };
        return choices[random.nextInt(choices.length)];
    }

    @Test
    void seededStreamsArriveUnchanged() throws Exception {
        Random random = new Random(14);
        JMSConsumer consumer = context.createConsumer(TOPIC);
        for (int round = 0; round < 150; round++) {
            Object[] values = new Object[random.nextInt(24)];
            StreamMessage sent = context.createStreamMessage();
            for (int i = 0; i < values.length; i++) {
                values[i] = randomValue(random);
                sent.writeObject(values[i]);
            }
            context.createProducer().send(TOPIC, sent);

            StreamMessage received = (StreamMessage) consumer.receive(PATIENCE_MS);
            Object[] read = new Object[values.length];
            for (int i = 0; i < read.length; i++) {
                read[i] = received.readObject();
            }
            assertArrayEquals(values, read, "round " + round);
            assertEquals(sent.getJMSMessageID(), received.getJMSMessageID());
        }
    }

    @Test
    void whatCannotArriveUnchangedIsRefused() throws Exception {
        assertThrows(MessageFormatRuntimeException.class, () -> send(QUEUE, "half \ud83d a pair"));
        assertThrows(
                MessageFormatRuntimeException.class,
                () -> context.createProducer().setJMSType("a\0b").send(QUEUE, "x"));
        assertThrows(
                IllegalArgumentException.class, () -> context.createMessage().setIntProperty("a-b", 1));
        assertThrows(JMSRuntimeException.class, () -> context.createQueue("a\0b"));
        factory.setSetting("max_message_size", "1KiB");
        try (JMSContext small = factory.createContext()) {
            JMSRuntimeException e = assertThrows(
                    JMSRuntimeException.class, () -> small.createProducer().send(QUEUE, new byte[2000]));
            assertEquals("ZJMS_ETOOLARGE", e.getErrorCode());
        }
        assertQueueHas(QUEUE);
    }

    @Test
    void valuesAndCollectionsAreTrustedByDefault() throws Exception {
        HashMap<String, Object> values = new HashMap<>(Map.of(
                "price",
                new BigDecimal("1.5"),
                "at",
                Instant.EPOCH,
                "tags",
                List.of("a", 1L),
                "set",
                new HashSet<>(Set.of(2.0)),
                "list",
                new ArrayList<>(List.of('c'))));
        context.createProducer().send(QUEUE, (Serializable) values);
        assertEquals(values, ((ObjectMessage) receive(QUEUE)).getObject());
    }

    @Test
    void otherClassesAreRefusedUntilTheyAreListed() throws Exception {
        ObjectMessage sent = context.createObjectMessage(new ArrayList<>(List.of(new Order("tin"))));
        context.createProducer().send(QUEUE, sent).send(QUEUE, sent);
        assertEquals(List.of(new Order("tin")), sent.getObject());

        ObjectMessage refused = (ObjectMessage) receive(QUEUE);
        String detail =
                assertThrows(MessageFormatException.class, refused::getObject).getMessage();
        assertTrue(detail.contains("MessageTest$Order") && detail.contains("trustedClasses"), detail);
        assertFalse(refused.isBodyAssignableTo(Serializable.class));

        factory.setTrustedClasses("com.example.*, org.zjms.*");
        try (JMSContext trusting = factory.createContext()) {
            assertEquals(
                    List.of(new Order("tin")), trusting.createConsumer(QUEUE).receiveBody(List.class, PATIENCE_MS));
        }
    }

    @Test
    void anObjectThatWouldTakeAgesOrAllMemoryToReadIsRefused() throws Exception {
        ArrayList<Object> deep = new ArrayList<>();
        for (int level = 0; level < 30; level++) {
            deep = new ArrayList<>(List.of(deep));
        }
        context.createProducer().send(QUEUE, deep);
        assertThrows(MessageFormatException.class, ((ObjectMessage) receive(QUEUE))::getObject);

        // An empty long[], whose last four bytes are its length.
        byte[] array = Base64.getDecoder().decode("rO0ABXVyAAJbSnggBLUSsXWTAgAAeHAAAAAA");
        ByteBuffer.wrap(array).putInt(array.length - Integer.BYTES, 2_000_000_000);
        home.tool(
                "{\"object\":\"" + Base64.getEncoder().encodeToString(array) + "\"}", "zjms-send", "--json", "queue:q");
        String detail = assertThrows(MessageFormatException.class, ((ObjectMessage) receive(QUEUE))::getObject)
                .getMessage();
        assertTrue(detail.contains("2000000000 elements"), detail);
    }

    @Test
    void collectionsThatShareTheirMembersCannotMakeAHashTakeAges() throws Exception {
        List<Object> top = new ArrayList<>();
        HashSet<Object> set = new HashSet<>(Set.of(top));
        List<Object> level = top;
        for (int depth = 0; depth < 15; depth++) {
            List<Object> next = new ArrayList<>();
            level.addAll(Collections.nCopies(30, next));
            level = next;
        }
        ArrayList<List<String>> modest = new ArrayList<>(Collections.nCopies(1000, List.of("a", "b")));
        context.createProducer().send(QUEUE, set).send(QUEUE, modest);
        String detail = assertThrows(MessageFormatException.class, ((ObjectMessage) receive(QUEUE))::getObject)
                .getMessage();
        assertTrue(detail.contains("share their members"), detail);
        assertEquals(modest, ((ObjectMessage) receive(QUEUE)).getObject());
    }

    @Test
    void aCollectionThatHoldsItselfIsAFormatError() throws Exception {
        List<Object> list = new ArrayList<>();
        HashSet<Object> set = new HashSet<>(List.of(list));
        list.add(list);
        context.createProducer().send(QUEUE, set);
        assertThrows(MessageFormatException.class, ((ObjectMessage) receive(QUEUE))::getObject);
    }

    private static final class Child implements Serializable {
        private static final long serialVersionUID = 1;

        private List<Child> siblings;
        private Map<String, List<Child>> relatives;
    }

    @Test
    void aTrustedObjectMayReferToTheCollectionThatHoldsIt() throws Exception {
        Child child = new Child();
        ArrayList<Child> children = new ArrayList<>(List.of(child));
        child.siblings = Collections.unmodifiableList(children);
        child.relatives = new HashMap<>(Map.of("siblings", children));
        context.createProducer().send(QUEUE, children);
        factory.setTrustedClasses("org.zjms.*");
        try (JMSContext trusting = factory.createContext()) {
            List<?> received = trusting.createConsumer(QUEUE).receiveBody(List.class, PATIENCE_MS);
            Child first = (Child) received.get(0);
            assertEquals(List.of(first), first.siblings);
            assertEquals(Map.of("siblings", received), first.relatives);
        }
    }

    @Test
    void aBodyOfTheWrongTypeIsOfferedAgainOnce() throws Exception {
        send(QUEUE, "a", "b");
        try (JMSConsumer consumer = context.createConsumer(QUEUE)) {
            assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(byte[].class, PATIENCE_MS));
            Message again = consumer.receiveNoWait();
            assertEquals("a", again.getBody(String.class));
            assertFalse(again.getJMSRedelivered());
            assertThrows(MessageFormatRuntimeException.class, () -> consumer.receiveBody(Map.class, PATIENCE_MS));
        }
        assertQueueHas(QUEUE, "b");
    }

    @Test
    void oneMessageCanBeAcknowledgedAlone() throws Exception {
        send(QUEUE, "a", "b", "c");
        try (JMSContext individual = factory.createContext(ZjmsSession.INDIVIDUAL_ACKNOWLEDGE)) {
            JMSConsumer consumer = individual.createConsumer(QUEUE);
            List<Message> messages = List.of(consumer.receive(), consumer.receive(), consumer.receive());
            messages.get(1).acknowledge();
            messages.get(1).acknowledge();
        }
        assertQueueHas(QUEUE, "a", "c");
    }

    @Test
    void completionsComeInOrderWithTheHeadersSet() throws Exception {
        BlockingQueue<String> ids = new LinkedBlockingQueue<>();
        CompletionListener listener = new CompletionListener() {
            @Override
            public void onCompletion(Message message) {
                ids.add(Errors.unchecked(message::getJMSMessageID));
            }

            @Override
            public void onException(Message message, Exception failure) {
                ids.add(failure.toString());
            }
        };
        for (int i = 0; i < 500; i++) {
            context.createProducer().setAsync(listener).send(QUEUE, "a");
        }
        JMSConsumer consumer = context.createConsumer(QUEUE);
        for (int i = 0; i < 500; i++) {
            assertEquals(consumer.receive(PATIENCE_MS).getJMSMessageID(), next(ids));
        }
        assertNull(consumer.receiveNoWait());
    }
}
