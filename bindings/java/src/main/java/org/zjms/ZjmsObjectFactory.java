package org.zjms;

import jakarta.jms.Queue;
import jakarta.jms.Topic;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Map;
import java.util.TreeMap;
import javax.naming.Context;
import javax.naming.Name;
import javax.naming.NamingException;
import javax.naming.RefAddr;
import javax.naming.Reference;
import javax.naming.spi.ObjectFactory;

/** Remakes a connection factory or a destination that another JNDI provider, such as a servlet container's, keeps. */
public final class ZjmsObjectFactory implements ObjectFactory {
    static final String NAME = "physicalName";

    @Override
    public Object getObjectInstance(Object object, Name name, Context context, Hashtable<?, ?> environment)
            throws NamingException {
        if (!(object instanceof Reference reference)) {
            return null;
        }
        Map<String, String> addresses = new TreeMap<>();
        for (RefAddr address : Collections.list(reference.getAll())) {
            if (address.getContent() != null) {
                addresses.put(address.getType(), address.getContent().toString());
            }
        }
        String type = reference.getClassName();
        if (type.endsWith("ConnectionFactory")) {
            return ZjmsConnectionFactory.ofAddresses(addresses);
        }
        boolean isQueue = type.endsWith(Queue.class.getSimpleName());
        if (!isQueue && !type.endsWith(Topic.class.getSimpleName())) {
            return null;
        }
        if (!addresses.containsKey(NAME)) {
            throw new NamingException("the destination " + name + " has no " + NAME);
        }
        return ZjmsDestination.ofText(
                (isQueue ? ZjmsDestination.QUEUE : ZjmsDestination.TOPIC) + addresses.get(NAME), null);
    }
}
