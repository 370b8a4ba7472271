package org.zjms;

import jakarta.jms.Destination;
import jakarta.jms.JMSException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import javax.naming.ConfigurationException;
import javax.naming.InvalidNameException;
import javax.naming.NameAlreadyBoundException;
import javax.naming.NameNotFoundException;
import javax.naming.NamingException;
import javax.naming.NoPermissionException;
import javax.naming.OperationNotSupportedException;
import javax.naming.ServiceUnavailableException;

/** The directory of zjms_directory(3). Applications reach it through JNDI. */
public final class ZjmsDirectory {
    private final ZjmsConnectionFactory template;
    private final Handle handle;

    /**
     * Opens the directory of {@code template}'s home, whose settings the factories that are looked up start from.
     * {@code entries} are those of a jndi.properties file.
     */
    public ZjmsDirectory(ZjmsConnectionFactory template, Map<String, String> entries) throws NamingException {
        this.template = template.copy();
        long pointer =
                naming(() -> template.withNative(factory -> Native.directoryNew(factory, Texts.entries(entries))));
        handle = Handle.root("directory", pointer, Native::directoryDestroy);
    }

    /** Gives a destination or a {@link ZjmsConnectionFactory}. */
    public Object lookup(String name) throws NamingException {
        return naming(() -> {
            try {
                byte[] text = handle.call(self -> Native.directoryLookupDestination(self, argument(name)));
                return ZjmsDestination.ofText(Texts.decode(text), null);
            } catch (JMSException notDestination) {
                try {
                    return factory(name);
                } catch (JMSException notFactory) {
                    throw Errors.Code.ECONFIG.isCodeOf(notFactory) ? notFactory : notDestination;
                }
            }
        });
    }

    private ZjmsConnectionFactory factory(String name) throws JMSException {
        long found = handle.call(self -> Native.directoryLookupFactory(self, argument(name)));
        try {
            String settingsFile = targets(name).getOrDefault(name, "");
            ZjmsConnectionFactory factory = template.copy();
            factory.setClientID(Texts.decode(Native.factoryClientId(found)));
            factory.setSettingsFile(settingsFile.isEmpty() ? null : settingsFile);
            if (factory.getHome() != null) {
                // The file may name another home than the directory's.
                factory.setHome(Texts.decode(Native.factoryHome(found)));
            }
            return factory;
        } finally {
            Native.factoryDestroy(found);
        }
    }

    /** Gives the names that start with {@code prefix}, in order. */
    public Set<String> names(String prefix) throws NamingException {
        return naming(() -> targets(prefix).keySet());
    }

    /** What each name stands for: a destination, or a factory's settings file. */
    private Map<String, String> targets(String prefix) throws JMSException {
        List<String> parts = new ArrayList<>();
        handle.run(self -> Native.directoryList(self, argument(prefix), part -> parts.add(Texts.decode(part))));
        Map<String, String> targets = new LinkedHashMap<>();
        for (int i = 0; i < parts.size(); i += 2) {
            targets.put(parts.get(i), parts.get(i + 1));
        }
        return targets;
    }

    /** Gives a destination or a factory a name in the group, where C programs and the tools find it too. */
    public void bind(String name, Object object, boolean replaces) throws NamingException {
        if (object instanceof Destination destination) {
            run(self -> Native.directoryBindDestination(
                    self, argument(name), ZjmsDestination.of(destination).encoded(), replaces));
        } else if (object instanceof ZjmsConnectionFactory factory) {
            checkBindable(factory);
            run(self ->
                    Native.directoryBindFactory(self, argument(name), argument(factory.getSettingsFile()), replaces));
        } else {
            throw new OperationNotSupportedException(
                    "the directory holds only destinations and zjms's connection factories");
        }
    }

    /** The directory keeps only the path of a factory's file, so any other setting would be lost. */
    private void checkBindable(ZjmsConnectionFactory factory) throws OperationNotSupportedException {
        boolean hasOwnSettings = !template.getSettings()
                        .entrySet()
                        .containsAll(factory.getSettings().entrySet())
                || (factory.getTrustedClasses() != null
                        && !factory.getTrustedClasses().equals(template.getTrustedClasses()))
                || (factory.getClientID() != null && !factory.getClientID().equals(clientIdInFile(factory)));
        if (hasOwnSettings) {
            throw new OperationNotSupportedException(
                    "a factory is bound by its settingsFile alone: put its other settings in that file");
        }
    }

    private static String clientIdInFile(ZjmsConnectionFactory factory) {
        try {
            return Texts.decode(factory.withNative(Native::factoryClientId));
        } catch (JMSException e) {
            // Binding it reports what is wrong with the file.
            return factory.getClientID();
        }
    }

    public void unbind(String name) throws NamingException {
        run(self -> Native.directoryUnbind(self, argument(name)));
    }

    /** What was looked up stays valid. */
    public void close() {
        handle.dispose();
    }

    private static byte[] argument(String text) throws JMSException {
        return Texts.argument(text, Errors.Code.EINVAL);
    }

    private void run(Handle.Action action) throws NamingException {
        naming(() -> {
            handle.run(action);
            return null;
        });
    }

    private static <T> T naming(Errors.Call<T> call) throws NamingException {
        try {
            return call.call();
        } catch (JMSException e) {
            String detail = e.getMessage();
            NamingException failure =
                    switch (Errors.Code.of(e)) {
                        case ENOTFOUND -> new NameNotFoundException(detail);
                        case EEXISTS -> new NameAlreadyBoundException(detail);
                        case EINVAL, EDESTINATION, ETOOLARGE -> new InvalidNameException(detail);
                        case ECONFIG -> new ConfigurationException(detail);
                        case ESECURITY -> new NoPermissionException(detail);
                        case ENODISPATCHER, EUNREACHABLE -> new ServiceUnavailableException(detail);
                        default -> new NamingException(detail);
                    };
            failure.setRootCause(e);
            throw failure;
        }
    }
}
