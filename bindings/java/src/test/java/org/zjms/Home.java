package org.zjms;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;

/** A throw-away home with its dispatcher. */
final class Home implements AutoCloseable {
    private static final List<Socket> PORT_HOLDERS = new CopyOnWriteArrayList<>();

    private final Path folder;
    private Program dispatcher;

    Home(Path folder, String settings) throws IOException {
        this.folder = Files.createDirectories(folder);
        Files.writeString(
                folder.resolve("zjms.conf"),
                "connect_timeout = 60s\nsend_timeout = 60s\nclose_timeout = 60s\n" + settings);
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

    /** The port stays bound, so the kernel gives it to nobody else, but a dispatcher may listen on it. */
    static String freeAddress() throws Exception {
        Socket holder = new Socket();
        PORT_HOLDERS.add(holder);
        holder.setReuseAddress(true);
        holder.bind(new InetSocketAddress("127.0.0.1", 0));
        return "tcp://127.0.0.1:" + holder.getLocalPort();
    }

    /** Adds a user with grants such as "send queue:q", and gives the user's settings file. */
    Path addUser(String name, String... grants) throws IOException, InterruptedException {
        Path file = folder.resolveSibling(name + ".conf");
        tool("", "zjms-admin", "user", "add", name, "--out", file.toString());
        for (String grant : grants) {
            tool("", "zjms-admin", ("user grant " + name + " " + grant).split(" "));
        }
        return file;
    }

    Map<String, String> environment() {
        return Map.of("ZJMS_HOME", folder.toString());
    }

    Path folder() {
        return folder;
    }

    ZjmsConnectionFactory factory() {
        return new ZjmsConnectionFactory(folder.toString());
    }

    Program start(List<String> command) throws IOException {
        return new Program(command, environment());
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
