package org.zjms;

import jakarta.jms.JMSException;
import java.io.ByteArrayOutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/** Strings as the UTF-8 that libzjms takes. What would not arrive unchanged is refused. */
final class Texts {
    private Texts() {}

    /** For a message's content, where a NUL is a character like any other. */
    static byte[] encode(String text, Errors.Code refusal) throws JMSException {
        for (int i = 0; i < text.length(); i++) {
            if (Character.isSurrogate(text.charAt(i))) {
                if (!Character.isSupplementaryCodePoint(text.codePointAt(i))) {
                    throw Errors.of(
                            refusal, "a string has half a surrogate pair at index " + i + ", so it is not text");
                }
                i++;
            }
        }
        return text.getBytes(StandardCharsets.UTF_8);
    }

    /** For an argument of a C function. Null stays null. */
    static byte[] argument(String text, Errors.Code refusal) throws JMSException {
        if (text != null && text.indexOf('\0') >= 0) {
            throw Errors.of(refusal, "a name, selector or setting cannot contain a NUL character");
        }
        return text == null ? null : encode(text, refusal);
    }

    /** Each key and value, followed by a NUL. */
    static byte[] entries(Map<String, String> entries) throws JMSException {
        ByteArrayOutputStream out = new ByteArrayOutputStream();
        for (Map.Entry<String, String> entry : entries.entrySet()) {
            out.writeBytes(argument(entry.getKey(), Errors.Code.ECONFIG));
            out.write(0);
            out.writeBytes(argument(entry.getValue(), Errors.Code.ECONFIG));
            out.write(0);
        }
        return out.toByteArray();
    }

    static String decode(byte[] text) {
        return text == null ? null : new String(text, StandardCharsets.UTF_8);
    }
}
