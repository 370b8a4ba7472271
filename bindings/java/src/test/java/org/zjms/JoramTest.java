package org.zjms;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.runner.JUnitCore;
import org.objectweb.jtests.jms.admin.Admin;

/** The Joram conformance suite as Maven Central has it, against the javax jar. It mostly waits, so it runs beside the rest. */
@Execution(ExecutionMode.CONCURRENT)
@Timeout(600)
class JoramTest {
    private static final int TESTS = 196;

    @TempDir
    Path scratch;

    private static void assertSuitePasses(Home home, String... options) throws Exception {
        String suite = Program.sourceOf(Admin.class);
        String classPath = Program.path(
                ExamplesTest.JAVAX_JAR,
                Program.sourceOf(javax.jms.Message.class),
                suite,
                Program.sourceOf(JoramAdmin.class),
                Program.sourceOf(JUnitCore.class),
                Program.sourceOf(org.hamcrest.Matcher.class));
        List<String> command = Program.briefJava(classPath, options);
        command.add(JUnitCore.class.getName());
        try (JarFile jar = new JarFile(suite)) {
            jar.stream()
                    .map(JarEntry::getName)
                    .filter(name -> name.endsWith("Test.class"))
                    .forEach(name -> command.add(name.replace(".class", "").replace('/', '.')));
        }
        String printed = home.start(command).finish("");
        assertTrue(printed.contains("OK (" + TESTS + " tests)"), printed);
    }

    @Test
    void itPassesOnOneHost() throws Exception {
        try (Home home = new Home(scratch.resolve("home"), "")) {
            assertSuitePasses(home);
        }
    }

    private static String freeAddress() throws Exception {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getByName("127.0.0.1"))) {
            return "tcp://127.0.0.1:" + socket.getLocalPort();
        }
    }

    @Test
    void itPassesWhenAnotherHostOwnsTheQueues() throws Exception {
        Path key = scratch.resolve("key");
        try (Home maker = new Home(Files.createTempDirectory(scratch, "maker"), "")) {
            maker.tool("", "zjms-admin", "keygen", key.toString());
        }
        String address = freeAddress();
        String group = "key_file = " + key + "\nlisten = ";
        try (Home owner = new Home(scratch.resolve("owner"), group + address + "\nhost = owner");
                Home client = new Home(
                        scratch.resolve("client"), group + freeAddress() + "\nhost = client\npeers = " + address)) {
            HomeFixture.waitUntil(() ->
                    client.tool("", "zjms-admin", "peer", "list", "--json").contains("\"reachable\":true"));
            assertSuitePasses(client, "-Dzjms.owner=owner");
        }
    }
}
