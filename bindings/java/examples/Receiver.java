import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import jakarta.jms.TextMessage;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/** Prints orders, up to the last that Sender sent. Only jndi.properties says which provider carries them. */
public final class Receiver {
    private Receiver() {}

    public static void main(String[] arguments) throws NamingException, JMSException {
        Context names = new InitialContext();
        ConnectionFactory factory = (ConnectionFactory) names.lookup("ConnectionFactory");
        Destination queue = (Destination) names.lookup("Orders");
        try (Connection connection = factory.createConnection()) {
            MessageConsumer consumer =
                    connection.createSession(false, Session.CLIENT_ACKNOWLEDGE).createConsumer(queue);
            connection.start();
            Message order;
            do {
                order = consumer.receive();
                System.out.println(((TextMessage) order).getText());
                order.acknowledge();
            } while (!order.getBooleanProperty("last"));
        }
    }
}
