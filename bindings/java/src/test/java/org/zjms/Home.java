package org.zjms;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** A throw-away home with its dispatcher. */
final class Home implements AutoCloseable {
    private final Path folder;
    private Program dispatcher;

    Home(Path folder, String settings) throws IOException {
        this.folder = Files.createDirectories(folder);
        Files.writeString(folder.resolve("zjms.conf"), "connect_timeout = 60s\nsend_timeout = 60s\n" + settings);
        startDispatcher();
    }

    private void startDispatcher() throws IOException {
        dispatcher = start(List.of(Program.BUILD.resolve("bin/zjms-dispatcher").toString()));
        try {
            HomeFixture.waitUntil(this::isServed);
        } catch (Exception | AssertionError e) {
            dispatcher.close();
            throw new AssertionError("the dispatcher did not start", e);
        }
    }

    private boolean isServed() throws IOException, InterruptedException {
        return start(List.of(Program.BUILD.resolve("bin/zjms-admin").toString(), "queue", "list"))
                .succeeds();
    }

    /** Kills the dispatcher with SIGKILL, and starts another. */
    void crash() throws IOException {
        dispatcher.close();
        startDispatcher();
    }

    Path folder() {
        return folder;
    }

    ZjmsConnectionFactory factory() {
        return new ZjmsConnectionFactory(folder.toString());
    }

    Program start(List<String> command) throws IOException {
        return new Program(command, Map.of("ZJMS_HOME", folder.toString()));
    }

    String tool(String input, String name, String... arguments) throws IOException, InterruptedException {
        List<String> command = new ArrayList<>(
                List.of(Program.BUILD.resolve("bin").resolve(name).toString()));
        command.addAll(List.of(arguments));
        return start(command).finish(input);
    }

    @Override
    public void close() {
        dispatcher.close();
    }
}
