package org.zjms.jndi;

import java.util.ArrayList;
import java.util.Collections;
import java.util.Hashtable;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import javax.naming.Binding;
import javax.naming.CompositeName;
import javax.naming.Context;
import javax.naming.ContextNotEmptyException;
import javax.naming.Name;
import javax.naming.NameClassPair;
import javax.naming.NameNotFoundException;
import javax.naming.NameParser;
import javax.naming.NamingEnumeration;
import javax.naming.NamingException;
import javax.naming.NotContextException;
import org.zjms.ZjmsDirectory;

/** The directory is flat, so a subcontext such as {@code jms} stands for the names that start with {@code jms/}. */
final class DirectoryContext implements Context {
    private static final Set<String> DYNAMIC = Set.of("dynamicQueues", "dynamicTopics");

    private final Hashtable<Object, Object> environment;
    private final String prefix;
    private ZjmsDirectory directory;
    private boolean ownsDirectory;

    DirectoryContext(
            ZjmsDirectory directory, Hashtable<Object, Object> environment, String prefix, boolean ownsDirectory) {
        this.directory = directory;
        this.environment = new Hashtable<>(environment);
        this.prefix = prefix;
        this.ownsDirectory = ownsDirectory;
    }

    private String prefixOf(String name) {
        return name.isEmpty() || name.endsWith("/") ? prefix + name : prefix + name + "/";
    }

    @Override
    public Object lookup(String name) throws NamingException {
        if (name.isEmpty() || DYNAMIC.contains(prefix + name)) {
            return createSubcontext(name);
        }
        try {
            return directory.lookup(prefix + name);
        } catch (NameNotFoundException e) {
            if (directory.names(prefixOf(name)).isEmpty()) {
                throw e;
            }
            return createSubcontext(name);
        }
    }

    @Override
    public Object lookupLink(String name) throws NamingException {
        return lookup(name);
    }

    @Override
    public void bind(String name, Object object) throws NamingException {
        directory.bind(prefix + name, object, false);
    }

    @Override
    public void rebind(String name, Object object) throws NamingException {
        directory.bind(prefix + name, object, true);
    }

    @Override
    public void unbind(String name) throws NamingException {
        try {
            directory.unbind(prefix + name);
        } catch (NameNotFoundException e) {
            // JNDI has this succeed for a name that is not bound, but one from the environment would stay.
            if (directory.names(prefix + name).contains(prefix + name)) {
                throw e;
            }
        }
    }

    @Override
    public void rename(String oldName, String newName) throws NamingException {
        bind(newName, lookup(oldName));
        unbind(oldName);
    }

    @Override
    public void rename(Name oldName, Name newName) throws NamingException {
        rename(textOf(oldName), textOf(newName));
    }

    private List<Binding> bindings(String name) throws NamingException {
        if (!(lookup(name) instanceof Context parent)) {
            throw new NotContextException(name + " is not a context");
        }
        String start = prefixOf(name);
        Set<String> children = new LinkedHashSet<>();
        for (String found : directory.names(start)) {
            children.add(found.substring(start.length()).split("/", 2)[0]);
        }
        List<Binding> bindings = new ArrayList<>();
        for (String child : children) {
            bindings.add(new Binding(child, parent.lookup(child)));
        }
        return bindings;
    }

    @Override
    public NamingEnumeration<NameClassPair> list(String name) throws NamingException {
        return new Listing<>(bindings(name).stream()
                .map(each -> new NameClassPair(each.getName(), each.getClassName()))
                .iterator());
    }

    @Override
    public NamingEnumeration<Binding> listBindings(String name) throws NamingException {
        return new Listing<>(bindings(name).iterator());
    }

    @Override
    public Context createSubcontext(String name) {
        return new DirectoryContext(directory, environment, prefixOf(name), false);
    }

    @Override
    public void destroySubcontext(String name) throws NamingException {
        if (!directory.names(prefixOf(name)).isEmpty()) {
            throw new ContextNotEmptyException(name + " still has names");
        }
    }

    @Override
    public NameParser getNameParser(String name) {
        return CompositeName::new;
    }

    @Override
    public Name composeName(Name name, Name parent) throws NamingException {
        return ((Name) parent.clone()).addAll(name);
    }

    @Override
    public String composeName(String name, String parent) {
        return parent.isEmpty() || name.isEmpty() ? parent + name : parent + "/" + name;
    }

    @Override
    public Object addToEnvironment(String key, Object value) throws NamingException {
        Object old = environment.put(key, value);
        reopen();
        return old;
    }

    @Override
    public Object removeFromEnvironment(String key) throws NamingException {
        Object old = environment.remove(key);
        reopen();
        return old;
    }

    /** Subcontexts may still use the earlier directory, so that one is left to the collector. */
    private void reopen() throws NamingException {
        directory = ZjmsInitialContextFactory.open(environment);
        ownsDirectory = true;
    }

    @Override
    public Hashtable<?, ?> getEnvironment() {
        return new Hashtable<>(environment);
    }

    @Override
    public String getNameInNamespace() {
        return prefix.isEmpty() ? "" : prefix.substring(0, prefix.length() - 1);
    }

    @Override
    public void close() {
        if (ownsDirectory) {
            directory.close();
        }
    }

    private static String textOf(Name name) {
        return String.join("/", Collections.list(name.getAll()));
    }

    @Override
    public Object lookup(Name name) throws NamingException {
        return lookup(textOf(name));
    }

    @Override
    public Object lookupLink(Name name) throws NamingException {
        return lookupLink(textOf(name));
    }

    @Override
    public void bind(Name name, Object object) throws NamingException {
        bind(textOf(name), object);
    }

    @Override
    public void rebind(Name name, Object object) throws NamingException {
        rebind(textOf(name), object);
    }

    @Override
    public void unbind(Name name) throws NamingException {
        unbind(textOf(name));
    }

    @Override
    public NamingEnumeration<NameClassPair> list(Name name) throws NamingException {
        return list(textOf(name));
    }

    @Override
    public NamingEnumeration<Binding> listBindings(Name name) throws NamingException {
        return listBindings(textOf(name));
    }

    @Override
    public Context createSubcontext(Name name) {
        return createSubcontext(textOf(name));
    }

    @Override
    public void destroySubcontext(Name name) throws NamingException {
        destroySubcontext(textOf(name));
    }

    @Override
    public NameParser getNameParser(Name name) {
        return getNameParser(textOf(name));
    }

    private record Listing<T>(Iterator<T> items) implements NamingEnumeration<T> {
        @Override
        public boolean hasMore() {
            return items.hasNext();
        }

        @Override
        public T next() {
            return items.next();
        }

        @Override
        public boolean hasMoreElements() {
            return hasMore();
        }

        @Override
        public T nextElement() {
            return next();
        }

        @Override
        public void close() {}
    }
}
