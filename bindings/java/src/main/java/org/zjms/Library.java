package org.zjms;

import jakarta.jms.JMSException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;

/** Loads the JNI library that the jar holds, and through it the installed libzjms. */
final class Library {
    private static final String LIBZJMS = "libzjms.so.1";
    private static final String BRIDGE = "libzjms-jni.so";

    private static boolean isLoaded;

    private Library() {}

    static synchronized void load() throws JMSException {
        if (isLoaded) {
            return;
        }
        loadFromLibraryPath();
        try {
            loadBridge();
        } catch (IOException e) {
            throw Errors.withCause(new JMSException("cannot copy " + BRIDGE + " out of the jar: " + e), e);
        } catch (UnsatisfiedLinkError e) {
            String advice = "; install zjms, or name the folder of its " + LIBZJMS
                    + " in LD_LIBRARY_PATH or -Djava.library.path, and let -Djava.io.tmpdir allow execution";
            throw Errors.withCause(new JMSException("cannot load libzjms: " + e.getMessage() + advice), e);
        }
        isLoaded = true;
    }

    /** The dynamic linker does not look in java.library.path, but uses a library that is loaded already. */
    private static void loadFromLibraryPath() {
        for (String folder : System.getProperty("java.library.path", "").split(File.pathSeparator)) {
            File library = new File(folder, LIBZJMS);
            if (!folder.isEmpty() && library.isFile()) {
                try {
                    System.load(library.getAbsolutePath());
                } catch (UnsatisfiedLinkError e) {
                    // Another class loader has loaded it, or else loading the bridge reports what is wrong.
                    Callbacks.LOG.log(System.Logger.Level.DEBUG, "Did not load " + library, e);
                }
                return;
            }
        }
    }

    private static void loadBridge() throws IOException {
        Path copy = Files.createTempFile("zjms-", BRIDGE);
        try {
            try (InputStream in = Library.class.getResourceAsStream(BRIDGE);
                    OutputStream out = Files.newOutputStream(copy)) {
                if (in == null) {
                    throw new IOException("the jar lacks it; build the jar with ./quickstart build java");
                }
                in.transferTo(out);
            }
            System.load(copy.toAbsolutePath().toString());
        } finally {
            Files.delete(copy);
        }
    }
}
