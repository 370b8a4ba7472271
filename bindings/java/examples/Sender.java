import jakarta.jms.ConnectionFactory;
import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;

/** Sends each argument as an order, all in one transaction. Only jndi.properties says which provider carries them. */
public final class Sender {
    private Sender() {}

    public static void main(String[] orders) throws NamingException {
        Context names = new InitialContext();
        ConnectionFactory factory = (ConnectionFactory) names.lookup("ConnectionFactory");
        Destination queue = (Destination) names.lookup("Orders");
        try (JMSContext context = factory.createContext(JMSContext.SESSION_TRANSACTED)) {
            for (int i = 0; i < orders.length; i++) {
                context.createProducer()
                        .setProperty("last", i == orders.length - 1)
                        .send(queue, orders[i]);
            }
            context.commit();
        }
    }
}
