package org.zjms;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.Test;

/** The examples, as programs outside the checkout that have only the jars which they need. */
class ExamplesTest extends HomeFixture {
    static final String JAR = System.getProperty("zjms.jar");
    static final String JAVAX_JAR = JAR.replaceAll("\\.jar$", "-javax.jar");

    private static final String JAKARTA_API = Program.sourceOf(jakarta.jms.Message.class);

    private Path compile(String api, UnaryOperator<String> edit) throws Exception {
        Path folder = Files.createDirectories(scratch.resolve("application"));
        Files.copy(Path.of("examples/jndi.properties"), folder.resolve("jndi.properties"));
        for (String name : List.of("Sender.java", "Receiver.java")) {
            Path source =
                    Files.writeString(folder.resolve(name), edit.apply(Files.readString(Path.of("examples", name))));
            assertEquals(
                    0,
                    ToolProvider.getSystemJavaCompiler()
                            .run(null, null, null, "-proc:none", "-cp", api, source.toString()));
        }
        return folder;
    }

    private void assertPairWorks(String classPath) throws Exception {
        home.start(Program.briefJava(classPath, "Sender", "tin", "zinc")).finish("");
        assertEquals(
                "tin\nzinc",
                home.start(Program.briefJava(classPath, "Receiver")).finish(""));
    }

    @Test
    void thePairRunsUnchangedOnZjmsAndOnActiveMq() throws Exception {
        Path application = compile(JAKARTA_API, UnaryOperator.identity());
        assertPairWorks(Program.path(application, JAR, JAKARTA_API));

        String withoutZjms = Arrays.stream(Program.CLASS_PATH.split(File.pathSeparator))
                .filter(entry -> entry.endsWith(".jar") && !entry.equals(JAR))
                .collect(Collectors.joining(File.pathSeparator));
        try (ActiveMq broker = new ActiveMq(scratch.resolve("activemq"))) {
            Path names = application.resolve("jndi.properties");
            Files.writeString(
                    names,
                    Files.readString(names)
                            .replace("org.zjms.jndi.ZjmsInitialContextFactory", ActiveMq.CONTEXT_FACTORY)
                            .replace("tcp://127.0.0.1:61616", broker.url()));
            assertPairWorks(Program.path(application, withoutZjms));
        }
    }

    @Test
    void thePairRunsOnTheJavaxJar() throws Exception {
        String api = Program.sourceOf(javax.jms.Message.class);
        assertPairWorks(
                Program.path(compile(api, source -> source.replace("jakarta.jms", "javax.jms")), JAVAX_JAR, api));
    }

    @Test
    void aLibraryThatCannotBeLoadedIsExplained() throws Exception {
        Path broken = Files.createDirectories(scratch.resolve("lib"));
        Files.writeString(broken.resolve("libzjms.so.1"), "");
        String printed = new Program(
                        Program.briefJava(Program.CLASS_PATH, Connect.class.getName()),
                        Map.of(
                                "LD_LIBRARY_PATH",
                                broken.toString(),
                                "ZJMS_HOME",
                                home.folder().toString()))
                .finish("");
        assertTrue(printed.contains("cannot load libzjms") && printed.contains("LD_LIBRARY_PATH"), printed);
    }

    static final class Connect {
        public static void main(String[] arguments) {
            try {
                new ZjmsConnectionFactory().createConnection().close();
            } catch (jakarta.jms.JMSException e) {
                System.out.println(e.getMessage());
            }
        }
    }
}
