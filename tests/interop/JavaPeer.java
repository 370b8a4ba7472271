import static java.nio.charset.StandardCharsets.UTF_8;

import jakarta.jms.BytesMessage;
import jakarta.jms.JMSConsumer;
import jakarta.jms.JMSContext;
import jakarta.jms.MapMessage;
import jakarta.jms.Message;
import jakarta.jms.MessageEOFException;
import jakarta.jms.ObjectMessage;
import jakarta.jms.Queue;
import jakarta.jms.StreamMessage;
import jakarta.jms.TextMessage;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.ObjectInputStream;
import java.io.ObjectOutputStream;
import java.io.Serializable;
import java.util.Collections;
import java.util.Enumeration;
import java.util.HexFormat;
import java.util.List;
import org.zjms.ZjmsConnectionFactory;

/** The Java end of interop_test.py, which describes the lines that it reads and prints. */
public final class JavaPeer {
    /** In the order of zjms_type_t. */
    private static final List<Class<?>> TYPES = List.of(
            Void.class, Boolean.class, Byte.class, Short.class, Character.class, Integer.class, Long.class,
            Float.class, Double.class, String.class, byte[].class);

    private JavaPeer() {}

    private static byte[] unhex(String text) {
        return HexFormat.of().parseHex(text.substring(1));
    }

    private static String hex(byte[] bytes) {
        return "x" + HexFormat.of().formatHex(bytes);
    }

    private static Object parse(int type, String text) {
        return switch (type) {
            case 1 -> text.equals("1");
            case 2 -> Byte.valueOf(text);
            case 3 -> Short.valueOf(text);
            case 4 -> (char) Integer.parseInt(text);
            case 5 -> Integer.valueOf(text);
            case 6 -> Long.valueOf(text);
            case 7 -> Float.valueOf(text);
            case 8 -> Double.valueOf(text);
            case 9 -> new String(unhex(text), UTF_8);
            case 10 -> unhex(text);
            default -> null;
        };
    }

    private static void print(String what, String name, Object value) {
        int type = value == null ? 0 : TYPES.indexOf(value.getClass());
        Object text = switch (type) {
            case 0, 1 -> Boolean.TRUE.equals(value) ? 1 : 0;
            case 4 -> (int) (Character) value;
            case 7, 8 -> Double.toHexString(((Number) value).doubleValue());
            case 9 -> hex(((String) value).getBytes(UTF_8));
            case 10 -> hex((byte[]) value);
            default -> value;
        };
        System.out.println(what + " " + hex(name.getBytes(UTF_8)) + " " + type + " " + text);
    }

    private static Serializable deserialize(byte[] bytes) throws Exception {
        return bytes == null ? null : (Serializable) new ObjectInputStream(new ByteArrayInputStream(bytes)).readObject();
    }

    private static byte[] serialize(Serializable object) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (ObjectOutputStream out = new ObjectOutputStream(bytes)) {
            out.writeObject(object);
        }
        return object == null ? null : bytes.toByteArray();
    }

    private static Message create(JMSContext jms, String kind, Object body) throws Exception {
        return switch (kind) {
            case "text" -> jms.createTextMessage((String) body);
            case "object" -> jms.createObjectMessage(deserialize((byte[]) body));
            case "map" -> jms.createMapMessage();
            case "stream" -> jms.createStreamMessage();
            case "bytes" -> {
                BytesMessage message = jms.createBytesMessage();
                message.writeBytes((byte[]) body);
                yield message;
            }
            default -> jms.createMessage();
        };
    }

    private static void sendAll(JMSContext jms, Queue queue) throws Exception {
        Message message = null;
        for (String line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
            String[] words = line.split(" ");
            String name = new String(unhex(words[1]), UTF_8);
            Object value = parse(Integer.parseInt(words[2]), words[3]);
            switch (words[0]) {
                case "message" -> message = create(jms, name, value);
                case "property" -> message.setObjectProperty(name, value);
                case "entry" -> ((MapMessage) message).setObject(name, value);
                case "field" -> ((StreamMessage) message).writeObject(value);
                default -> jms.createProducer().send(queue, message);
            }
        }
    }

    private static void printBody(Message message) throws Exception {
        if (message instanceof TextMessage text) {
            print("message", "text", text.getText());
        } else if (message instanceof BytesMessage bytes) {
            byte[] body = new byte[(int) bytes.getBodyLength()];
            bytes.readBytes(body);
            print("message", "bytes", body);
        } else if (message instanceof ObjectMessage object) {
            print("message", "object", serialize(object.getObject()));
        } else if (message instanceof MapMessage map) {
            print("message", "map", null);
            for (Object name : Collections.list((Enumeration<?>) map.getMapNames())) {
                print("entry", (String) name, map.getObject((String) name));
            }
        } else if (message instanceof StreamMessage stream) {
            print("message", "stream", null);
            try {
                while (true) {
                    print("field", "", stream.readObject());
                }
            } catch (MessageEOFException end) {
                // A stream has no other way to say that it has ended.
            }
        } else {
            print("message", "none", null);
        }
    }

    private static void printAll(JMSConsumer consumer, int count) throws Exception {
        for (int i = 0; i < count; i++) {
            Message message = consumer.receive();
            printBody(message);
            for (Object name : Collections.list((Enumeration<?>) message.getPropertyNames())) {
                print("property", (String) name, message.getObjectProperty((String) name));
            }
            print("end", "", null);
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (JMSContext jms = new ZjmsConnectionFactory().createContext()) {
            Queue queue = jms.createQueue(arguments[0].substring("queue:".length()));
            if (arguments.length > 1) {
                printAll(jms.createConsumer(queue), Integer.parseInt(arguments[1]));
            } else {
                sendAll(jms, queue);
            }
        }
    }
}
