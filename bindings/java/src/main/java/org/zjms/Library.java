package org.zjms;

import jakarta.jms.JMSException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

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
            String advice = "; let -Djava.io.tmpdir name a writable folder, or put that file in -Djava.library.path";
            throw Errors.withCause(new JMSException("cannot copy " + BRIDGE + " out of the jar: " + e + advice), e);
        } catch (UnsatisfiedLinkError e) {
            String advice = "; install zjms, or name the folder of its " + LIBZJMS
                    + " in LD_LIBRARY_PATH or -Djava.library.path, and let -Djava.io.tmpdir allow execution";
            throw Errors.withCause(new JMSException("cannot load libzjms: " + e.getMessage() + advice), e);
        }
        isLoaded = true;
    }

    /** The dynamic linker does not look in java.library.path, but uses a library that is loaded already. */
    private static void loadFromLibraryPath() {
        List<File> found = inLibraryPath(LIBZJMS);
        if (found.isEmpty()) {
            return;
        }
        try {
            System.load(found.get(0).getAbsolutePath());
        } catch (UnsatisfiedLinkError e) {
            // Another class loader has loaded it, or else loading the bridge reports what is wrong.
            Callbacks.LOG.log(System.Logger.Level.DEBUG, "Did not load " + found.get(0), e);
        }
    }

    private static List<File> inLibraryPath(String name) {
        return Arrays.stream(System.getProperty("java.library.path", "").split(File.pathSeparator))
                .filter(folder -> !folder.isEmpty())
                .map(folder -> new File(folder, name))
                .filter(File::isFile)
                .toList();
    }

    /** A copy comes first, since a file can be loaded by only one class loader. */
    private static void loadBridge() throws IOException {
        byte[] bridge;
        try (InputStream in = Library.class.getResourceAsStream(BRIDGE)) {
            if (in == null) {
                throw new IOException("the jar lacks it; build the jar with ./quickstart build java");
            }
            bridge = in.readAllBytes();
        }
        try {
            loadCopy(bridge);
        } catch (IOException | UnsatisfiedLinkError e) {
            if (!loadUnpacked(bridge)) {
                throw e;
            }
        }
    }

    /** For a machine with nowhere to write. A file from another version of the jar is passed over. */
    private static boolean loadUnpacked(byte[] bridge) throws IOException {
        for (File file : inLibraryPath(BRIDGE)) {
            if (Arrays.equals(Files.readAllBytes(file.toPath()), bridge)) {
                System.load(file.getAbsolutePath());
                return true;
            }
        }
        return false;
    }

    private static void loadCopy(byte[] bridge) throws IOException {
        Path copy = Files.createTempFile("zjms-", BRIDGE);
        try {
            Files.write(copy, bridge);
            System.load(copy.toAbsolutePath().toString());
        } finally {
            Files.delete(copy);
        }
    }
}
