package org.zjms;

import jakarta.jms.Connection;
import jakarta.jms.ConnectionFactory;
import jakarta.jms.JMSContext;
import jakarta.jms.JMSException;
import jakarta.jms.QueueConnection;
import jakarta.jms.QueueConnectionFactory;
import jakarta.jms.TopicConnection;
import jakarta.jms.TopicConnectionFactory;
import jakarta.jms.XAConnection;
import jakarta.jms.XAJMSContext;
import jakarta.jms.XAQueueConnection;
import jakarta.jms.XAQueueConnectionFactory;
import jakarta.jms.XATopicConnection;
import jakarta.jms.XATopicConnectionFactory;
import java.io.Serializable;
import java.util.LinkedHashMap;
import java.util.Map;
import javax.naming.Reference;
import javax.naming.Referenceable;
import javax.naming.StringRefAddr;

/**
 * Makes connections of every kind, XA among them. It is a bean: with nothing set it uses the default home, as a C
 * program does. A connection copies the settings, so later changes do not affect it.
 */
public final class ZjmsConnectionFactory
        implements ConnectionFactory,
                QueueConnectionFactory,
                TopicConnectionFactory,
                XAQueueConnectionFactory,
                XATopicConnectionFactory,
                Referenceable,
                Serializable {
    private static final long serialVersionUID = 1;
    private static final String HOME = "home";
    private static final String SETTING_PREFIX = "settings.";

    private final LinkedHashMap<String, String> settings = new LinkedHashMap<>();
    private String settingsFile;
    private String clientId;
    private String trustedClasses;

    public ZjmsConnectionFactory() {}

    /** Uses the home in this folder. */
    public ZjmsConnectionFactory(String home) {
        setHome(home);
    }

    public synchronized String getHome() {
        return settings.get(HOME);
    }

    /** Names the home's folder, in place of ZJMS_HOME. */
    public void setHome(String home) {
        setSetting(HOME, home);
    }

    public synchronized String getSettingsFile() {
        return settingsFile;
    }

    /** Names a factory's settings file, as zjms.conf(5) describes. */
    public synchronized void setSettingsFile(String path) {
        settingsFile = path;
    }

    public synchronized Map<String, String> getSettings() {
        return new LinkedHashMap<>(settings);
    }

    /** Sets each entry as {@link #setSetting} does. */
    public synchronized void setSettings(Map<String, String> entries) {
        entries.forEach(this::setSetting);
    }

    /** Sets a key of zjms.conf(5), which wins over files and the environment. A null value unsets it. */
    public synchronized void setSetting(String key, String value) {
        settings.compute(key, (same, old) -> value);
    }

    public synchronized String getClientID() {
        return clientId;
    }

    /** Gives connections a client id, which they cannot then change. */
    public synchronized void setClientID(String id) {
        clientId = id;
    }

    public synchronized String getTrustedClasses() {
        return trustedClasses;
    }

    /**
     * Lets a received ObjectMessage hold more than Java's own values and collections. The patterns are those of
     * jdk.serialFilter, such as {@code com.example.orders.*}. They take the place of the system property
     * {@code org.zjms.trustedClasses}.
     */
    public synchronized void setTrustedClasses(String patterns) {
        trustedClasses = patterns;
    }

    synchronized ZjmsConnectionFactory copy() {
        return ofAddresses(addresses());
    }

    private Map<String, String> addresses() {
        Map<String, String> addresses = new LinkedHashMap<>();
        settings.forEach((key, value) -> addresses.put(key.equals(HOME) ? key : SETTING_PREFIX + key, value));
        addresses.put("settingsFile", settingsFile);
        addresses.put("clientID", clientId);
        addresses.put("trustedClasses", trustedClasses);
        addresses.values().removeIf(value -> value == null);
        return addresses;
    }

    /** Ignores other addresses, since containers add some of their own. */
    static ZjmsConnectionFactory ofAddresses(Map<String, String> addresses) {
        ZjmsConnectionFactory factory = new ZjmsConnectionFactory(addresses.get(HOME));
        factory.setSettingsFile(addresses.get("settingsFile"));
        factory.setClientID(addresses.get("clientID"));
        factory.setTrustedClasses(addresses.get("trustedClasses"));
        addresses.forEach((key, value) -> {
            if (key.startsWith(SETTING_PREFIX)) {
                factory.setSetting(key.substring(SETTING_PREFIX.length()), value);
            }
        });
        return factory;
    }

    @Override
    public synchronized Reference getReference() {
        Reference reference = new Reference(getClass().getName(), ZjmsObjectFactory.class.getName(), null);
        addresses().forEach((key, value) -> reference.add(new StringRefAddr(key, value)));
        return reference;
    }

    /** Lends {@code use} a native factory with these settings, apart from the client id. */
    <T> T withNative(Handle.Call<T> use) throws JMSException {
        Library.load();
        long factory =
                Native.factoryNew(Texts.argument(getSettingsFile(), Errors.Code.ECONFIG), Texts.entries(getSettings()));
        try {
            return use.call(factory);
        } finally {
            Native.factoryDestroy(factory);
        }
    }

    private ZjmsConnection connect(String user, String password) throws JMSException {
        return ZjmsConnection.open(copy(), user, password, false);
    }

    @Override
    public Connection createConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public Connection createConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public QueueConnection createQueueConnection() throws JMSException {
        return connect(null, null).keepTo(ZjmsSession.Domain.QUEUE);
    }

    @Override
    public QueueConnection createQueueConnection(String user, String password) throws JMSException {
        return connect(user, password).keepTo(ZjmsSession.Domain.QUEUE);
    }

    @Override
    public TopicConnection createTopicConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public TopicConnection createTopicConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public XAConnection createXAConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public XAConnection createXAConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public XAQueueConnection createXAQueueConnection() throws JMSException {
        return connect(null, null).keepTo(ZjmsSession.Domain.QUEUE);
    }

    @Override
    public XAQueueConnection createXAQueueConnection(String user, String password) throws JMSException {
        return connect(user, password).keepTo(ZjmsSession.Domain.QUEUE);
    }

    @Override
    public XATopicConnection createXATopicConnection() throws JMSException {
        return connect(null, null);
    }

    @Override
    public XATopicConnection createXATopicConnection(String user, String password) throws JMSException {
        return connect(user, password);
    }

    @Override
    public JMSContext createContext() {
        return createContext(null, null);
    }

    @Override
    public JMSContext createContext(int mode) {
        return createContext(null, null, mode);
    }

    @Override
    public JMSContext createContext(String user, String password) {
        return createContext(user, password, JMSContext.AUTO_ACKNOWLEDGE);
    }

    @Override
    public JMSContext createContext(String user, String password, int mode) {
        ZjmsContext.checkMode(mode);
        return new ZjmsContext(Errors.unchecked(() -> connect(user, password)), mode);
    }

    @Override
    public XAJMSContext createXAContext() {
        return createXAContext(null, null);
    }

    @Override
    public XAJMSContext createXAContext(String user, String password) {
        return new ZjmsXAContext(Errors.unchecked(() -> connect(user, password)));
    }
}
