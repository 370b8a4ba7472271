package org.zjms;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Hashtable;
import java.util.List;
import java.util.Map;
import javax.naming.Context;
import javax.naming.InitialContext;
import javax.naming.NamingException;
import org.objectweb.jtests.jms.admin.Admin;

/**
 * The porting class of the Joram suite. It binds names in the directory of ZJMS_HOME, and gives the queues to the host
 * that the system property zjms.owner names, if any.
 */
public final class JoramAdmin implements Admin {
    @Override
    public String getName() {
        return "zjms";
    }

    @Override
    public Context createContext() throws NamingException {
        return new InitialContext(
                new Hashtable<>(Map.of(Context.INITIAL_CONTEXT_FACTORY, "org.zjms.jndi.ZjmsInitialContextFactory")));
    }

    private static void admin(String... arguments) {
        List<String> command = new ArrayList<>(List.of("zjms-admin"));
        command.addAll(List.of(arguments));
        try {
            Process process =
                    new ProcessBuilder(command).redirectErrorStream(true).start();
            byte[] output = process.getInputStream().readAllBytes();
            if (process.waitFor() != 0) {
                throw new AssertionError(command + ": " + new String(output));
            }
        } catch (IOException | InterruptedException e) {
            throw new AssertionError(e);
        }
    }

    /** Null unbinds the name. */
    private void bind(String name, Object object) {
        try {
            Context names = createContext();
            if (object == null) {
                names.unbind(name);
            } else {
                names.rebind(name, object);
            }
            names.close();
        } catch (NamingException e) {
            throw new AssertionError(e);
        }
    }

    @Override
    public void createConnectionFactory(String name) {
        bind(name, new ZjmsConnectionFactory());
    }

    @Override
    public void createQueueConnectionFactory(String name) {
        createConnectionFactory(name);
    }

    @Override
    public void createTopicConnectionFactory(String name) {
        createConnectionFactory(name);
    }

    @Override
    public void createQueue(String name) {
        String owner = System.getProperty("zjms.owner");
        if (owner == null) {
            admin("queue", "create", name);
        } else {
            admin("queue", "create", name, "--owner", owner);
        }
        bind(name, new ZjmsQueue(name));
    }

    @Override
    public void createTopic(String name) {
        bind(name, new ZjmsTopic(name));
    }

    @Override
    public void deleteQueue(String name) {
        admin("queue", "delete", name);
        bind(name, null);
    }

    @Override
    public void deleteTopic(String name) {
        bind(name, null);
    }

    @Override
    public void deleteConnectionFactory(String name) {
        bind(name, null);
    }

    @Override
    public void deleteQueueConnectionFactory(String name) {
        bind(name, null);
    }

    @Override
    public void deleteTopicConnectionFactory(String name) {
        bind(name, null);
    }

    @Override
    public void startServer() {}

    @Override
    public void stopServer() {}

    @Override
    public void start() {}

    @Override
    public void stop() {}
}
