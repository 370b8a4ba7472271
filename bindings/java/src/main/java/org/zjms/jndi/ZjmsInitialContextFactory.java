package org.zjms.jndi;

import java.util.Collections;
import java.util.Hashtable;
import java.util.Map;
import java.util.Properties;
import java.util.TreeMap;
import javax.naming.Context;
import javax.naming.NamingException;
import javax.naming.spi.InitialContextFactory;
import org.zjms.ZjmsConnectionFactory;
import org.zjms.ZjmsDirectory;

/**
 * JNDI on the directory of zjms. The environment takes the keys that a C program's jndi.properties does, and two more:
 * a provider URL of {@code zjms:FOLDER} names the home, and {@code org.zjms.trustedClasses} is given to each factory.
 */
public final class ZjmsInitialContextFactory implements InitialContextFactory {
    private static final String SCHEME = "zjms:";

    @Override
    public Context getInitialContext(Hashtable<?, ?> environment) throws NamingException {
        Hashtable<Object, Object> copy = environment == null ? new Hashtable<>() : new Hashtable<>(environment);
        if (environment instanceof Properties properties) {
            // These may have defaults, which a copy leaves out.
            for (Object key : Collections.list(properties.propertyNames())) {
                copy.computeIfAbsent(key, same -> properties.getProperty((String) same));
            }
        }
        return new DirectoryContext(open(copy), copy, "", true);
    }

    static ZjmsDirectory open(Hashtable<?, ?> environment) throws NamingException {
        Map<String, String> entries = new TreeMap<>();
        environment.forEach((key, value) -> {
            // Java keeps the spaces at the end of a line of a properties file, which nobody means.
            if (key instanceof String name && value instanceof String text) {
                entries.put(name, text.strip());
            }
        });
        ZjmsConnectionFactory template = new ZjmsConnectionFactory();
        String url = entries.getOrDefault(Context.PROVIDER_URL, "");
        if (url.startsWith(SCHEME) && url.length() > SCHEME.length()) {
            template.setHome(url.substring(SCHEME.length()).replaceFirst("^/+", "/"));
        }
        template.setTrustedClasses(entries.get("org.zjms.trustedClasses"));
        return new ZjmsDirectory(template, entries);
    }
}
