package org.zjms;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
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

    private static void assertSuitePasses(Map<String, String> environment, String... options) throws Exception {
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
        String printed = new Program(command, environment).finish("");
        assertTrue(printed.contains("OK (" + TESTS + " tests)"), printed);
    }

    @Test
    void itPassesOnOneHost() throws Exception {
        try (Home home = new Home(scratch.resolve("home"), "")) {
            assertSuitePasses(home.environment());
        }
    }

    @Test
    void itPassesOverTheNetwork() throws Exception {
        try (Home home = new Home(scratch.resolve("home"), "client_listen = " + Home.freeAddress())) {
            Path settings = home.addUser(
                    "joram", "send queue:>", "send topic:>", "receive queue:>", "receive topic:>", "manage system");
            assertSuitePasses(Map.of(
                    "ZJMS_CONFIG", settings.toString(), "ZJMS_CONNECT_TIMEOUT", "60s", "ZJMS_SEND_TIMEOUT", "60s"));
        }
    }

    @Test
    void itPassesWhenAnotherHostOwnsTheQueues() throws Exception {
        Path key = scratch.resolve("key");
        try (Home maker = new Home(Files.createTempDirectory(scratch, "maker"), "")) {
            maker.tool("", "zjms-admin", "keygen", key.toString());
        }
        String address = Home.freeAddress();
        String group = "key_file = " + key + "\nlisten = ";
        try (Home owner = new Home(scratch.resolve("owner"), group + address + "\nhost = owner");
                Home client = new Home(
                        scratch.resolve("client"),
                        group + Home.freeAddress() + "\nhost = client\npeers = " + address)) {
            HomeFixture.waitUntil(() ->
                    client.tool("", "zjms-admin", "peer", "list", "--json").contains("\"reachable\":true"));
            assertSuitePasses(client.environment(), "-Dzjms.owner=owner");
        }
    }
}
