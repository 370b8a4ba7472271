package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import jakarta.jms.Connection;
import jakarta.jms.Destination;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSSecurityException;
import jakarta.jms.JMSSecurityRuntimeException;
import jakarta.jms.Message;
import jakarta.jms.Session;
import jakarta.jms.XAJMSContext;
import java.io.Reader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Properties;
import javax.transaction.xa.XAResource;
import javax.transaction.xa.Xid;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class NetworkTest {
    private Home server;
    private ZjmsConnectionFactory factory;
    private String password;

    @BeforeEach
    void addUser(@TempDir Path scratch) throws Exception {
        server = new Home(scratch.resolve("server"), "client_listen = " + Home.freeAddress());
        Path file = server.addUser("shop", "send queue:q", "receive queue:q");
        Properties given = new Properties();
        try (Reader reader = Files.newBufferedReader(file)) {
            given.load(reader);
        }
        factory = new ZjmsConnectionFactory(scratch.resolve("absent").toString());
        factory.setSetting("connect_timeout", "60s");
        factory.setSetting("url", given.getProperty("url"));
        factory.setSetting("server_key", given.getProperty("server_key"));
        password = given.getProperty("password");
    }

    @AfterEach
    void stopServer() {
        server.close();
    }

    @Test
    void aUserSendsAndReceivesWithinItsRights() throws Exception {
        try (JMSContext context = factory.createContext("shop", password)) {
            context.createProducer().send(HomeFixture.QUEUE, "hello");
            Message message = context.createConsumer(HomeFixture.QUEUE).receive(HomeFixture.PATIENCE_MS);
            assertEquals("shop", message.getStringProperty("JMSXUserID"));
            assertThrows(JMSSecurityRuntimeException.class, () -> context.createConsumer(new ZjmsQueue("other")));
        }
    }

    @Test
    void aMissingRightIsASecurityException() throws Exception {
        try (Connection connection = factory.createConnection("shop", password)) {
            Session session = connection.createSession();
            Message message = session.createMessage();
            session.createProducer(HomeFixture.QUEUE).send(message);
            for (Destination other : List.of(new ZjmsQueue("other"), HomeFixture.TOPIC)) {
                assertThrows(JMSSecurityException.class, () -> session.createConsumer(other));
                assertThrows(JMSSecurityException.class, () -> session.createProducer(other)
                        .send(message));
            }
        }
    }

    @Test
    void wrongOrMissingCredentialsAreSecurityExceptions() {
        assertThrows(JMSSecurityException.class, () -> factory.createConnection("shop", "wrong"));
        assertThrows(JMSSecurityException.class, () -> factory.createConnection());
        assertThrows(JMSSecurityRuntimeException.class, () -> factory.createContext("nobody", password));
    }

    @Test
    void aBranchCanBeCommittedAfterItsConnectionIsClosed() throws Exception {
        Xid xid = new ZjmsXid(1, new byte[] {1}, new byte[] {2});
        XAResource resource;
        try (XAJMSContext context = factory.createXAContext("shop", password)) {
            resource = context.getXAResource();
            resource.start(xid, XAResource.TMNOFLAGS);
            context.createProducer().send(HomeFixture.QUEUE, "late");
            resource.end(xid, XAResource.TMSUCCESS);
            resource.prepare(xid);
        }
        resource.commit(xid, false);
        try (JMSContext context = factory.createContext("shop", password)) {
            assertEquals(
                    "late",
                    context.createConsumer(HomeFixture.QUEUE).receiveBody(String.class, HomeFixture.PATIENCE_MS));
        }
    }
}
