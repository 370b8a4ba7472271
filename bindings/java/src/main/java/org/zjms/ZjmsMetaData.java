package org.zjms;

import jakarta.jms.ConnectionMetaData;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Enumeration;
import java.util.List;

final class ZjmsMetaData implements ConnectionMetaData {
    /** The javax jar has the same classes, with the API's package renamed. */
    private static final boolean IS_JAVAX = ConnectionMetaData.class.getName().startsWith("javax.");

    @Override
    public String getJMSVersion() {
        return getJMSMajorVersion() + "." + getJMSMinorVersion();
    }

    @Override
    public int getJMSMajorVersion() {
        return IS_JAVAX ? 2 : 3;
    }

    @Override
    public int getJMSMinorVersion() {
        return IS_JAVAX ? 0 : 1;
    }

    @Override
    public String getJMSProviderName() {
        return "zjms";
    }

    @Override
    public String getProviderVersion() {
        StringBuilder version = new StringBuilder();
        Native.version(text -> version.append(Texts.decode(text)));
        return version.toString();
    }

    @Override
    public int getProviderMajorVersion() {
        return Integer.parseInt(getProviderVersion().split("\\.")[0]);
    }

    @Override
    public int getProviderMinorVersion() {
        return Integer.parseInt(getProviderVersion().split("\\.")[1]);
    }

    @Override
    public Enumeration<String> getJMSXPropertyNames() {
        List<String> names = new ArrayList<>();
        Native.jmsxPropertyNames(name -> names.add(Texts.decode(name)));
        return Collections.enumeration(names);
    }
}
