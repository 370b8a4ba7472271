package org.zjms;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Map;
import org.apache.activemq.broker.BrokerService;
import org.apache.activemq.broker.TransportConnector;
import org.apache.activemq.store.kahadb.KahaDBPersistenceAdapter;

/** A real ActiveMQ broker with its KahaDB store, in a process of its own, on a port of the loopback interface. */
final class ActiveMq implements AutoCloseable {
    static final String CONTEXT_FACTORY = "org.apache.activemq.jndi.ActiveMQInitialContextFactory";

    private final Program broker;
    private final String url;

    ActiveMq(Path folder) throws IOException {
        broker = new Program(
                Program.java(Program.CLASS_PATH, "-Xmx1g", ActiveMq.class.getName(), folder.toString()), Map.of());
        url = "tcp://127.0.0.1:" + Integer.parseInt(broker.readLine());
    }

    String url() {
        return url;
    }

    @Override
    public void close() {
        broker.close();
    }

    public static void main(String[] arguments) throws Exception {
        BrokerService service = new BrokerService();
        service.setUseJmx(false);
        service.setAdvisorySupport(false);
        service.setDataDirectory(arguments[0]);
        // A journal that is written beforehand makes its syncs cheaper.
        ((KahaDBPersistenceAdapter) service.getPersistenceAdapter()).setPreallocationStrategy("zeros");
        TransportConnector connector = service.addConnector("tcp://127.0.0.1:0?transport.tcpNoDelay=true"
                + "&transport.socketBufferSize=262144&transport.ioBufferSize=65536");
        service.start();
        System.out.println(connector.getServer().getSocketAddress().getPort());
        // It ends with its parent, however that ends.
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
