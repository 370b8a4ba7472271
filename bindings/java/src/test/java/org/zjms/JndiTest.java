package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import java.io.StringReader;
import java.nio.file.Files;
import java.util.Collections;
import java.util.List;
import java.util.Properties;
import javax.naming.ConfigurationException;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NameAlreadyBoundException;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.OperationNotSupportedException;
import javax.naming.Referenceable;
import javax.naming.spi.NamingManager;
import org.junit.jupiter.api.Test;

class JndiTest extends HomeFixture {
    private Context open(String lines) throws Exception {
        Properties environment = new Properties();
        environment.load(new StringReader(lines));
        environment.put(Context.INITIAL_CONTEXT_FACTORY, "org.zjms.jndi.ZjmsInitialContextFactory");
        environment.put(Context.PROVIDER_URL, "zjms:" + home.folder());
        return new InitialContext(environment);
    }

    @Test
    void otherProvidersKeysResolve() throws Exception {
        Context names = open(
                """
                connectionFactoryNames = first, second
                connectionfactory.third = amqp://localhost:5672
                queue.jms/Orders = orders\s
                topic.Prices = prices.tin
                """);
        assertEquals(new ZjmsQueue("orders"), names.lookup("jms/Orders"));
        assertEquals(new ZjmsTopic("prices.tin"), names.lookup("Prices"));
        assertEquals(new ZjmsQueue("a.b"), names.lookup("dynamicQueues/a.b"));
        assertEquals(new ZjmsTopic("c"), ((Context) names.lookup("dynamicTopics")).lookup("c"));
        for (String name : List.of("ConnectionFactory", "XAConnectionFactory", "first", "second", "third")) {
            try (JMSContext found = ((ConnectionFactory) names.lookup(name)).createContext()) {
                found.createProducer().send(QUEUE, name);
            }
            assertQueueHas(QUEUE, name);
        }
    }

    @Test
    void namesThatAreBoundAreListedAndSharedWithTheTools() throws Exception {
        Context names = open("");
        names.bind("jms/Orders", QUEUE);
        home.tool("", "zjms-admin", "bind", "jms/more/Prices", "topic:t");

        assertTrue(home.tool("", "zjms-admin", "lookup", "jms/Orders").contains("queue:q"));
        assertEquals(
                List.of("Orders", "more"),
                Collections.list(names.list("jms")).stream()
                        .map(NameClassPair::getName)
                        .toList());
        assertEquals(TOPIC, names.listBindings("jms/more").next().getObject());
        assertThrows(NameAlreadyBoundException.class, () -> names.bind("jms/Orders", TOPIC));
        names.rename("jms/Orders", "jms/Sales");
        assertEquals(QUEUE, names.lookup("jms/Sales"));
        assertThrows(NameNotFoundException.class, () -> names.lookup("jms/Orders"));
        names.unbind("jms/Orders");
    }

    @Test
    void aFactoryIsBoundByItsFileAndNoSettingIsDropped() throws Exception {
        Context names = open("");
        factory.setClientID("billing");
        assertThrows(OperationNotSupportedException.class, () -> names.bind("Billing", factory));

        factory.setSettingsFile(Files.writeString(scratch.resolve("billing.conf"), "client_id = billing")
                .toString());
        names.bind("Billing", factory);
        try (JMSContext found = ((ConnectionFactory) names.lookup("Billing")).createContext()) {
            assertEquals("billing", found.getClientID());
        }
    }

    @Test
    void aMistakeFailsTheLookUpOfItsOwnName() throws Exception {
        Context names = open("queue.Orders = topic:orders");
        String detail = assertThrows(ConfigurationException.class, () -> names.lookup("Orders"))
                .getMessage();
        assertTrue(detail.contains("queue.Orders"), detail);
    }

    private static Object remake(Referenceable object) throws Exception {
        return NamingManager.getObjectInstance(object.getReference(), null, null, null);
    }

    @Test
    void anotherProviderCanKeepOurObjectsByReference() throws Exception {
        factory.setClientID("billing");
        factory.setSetting("send_timeout", "3s");
        ZjmsConnectionFactory remade = (ZjmsConnectionFactory) remake(factory);
        assertEquals(factory.getSettings(), remade.getSettings());
        assertEquals("billing", remade.getClientID());
        assertEquals(TOPIC, remake((Referenceable) TOPIC));
    }
}
