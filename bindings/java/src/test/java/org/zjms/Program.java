package org.zjms;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** A process that a test starts. Closing it kills it with SIGKILL. Its errors go to the test's own. */
final class Program implements AutoCloseable {
    static final Path BUILD =
            Path.of(System.getProperty("zjms.build")).toAbsolutePath().normalize();
    static final String CLASS_PATH = System.getProperty("java.class.path");

    private final List<String> command;
    private final Process process;
    private final BufferedReader output;

    Program(List<String> command, Map<String, String> environment) throws IOException {
        this.command = command;
        ProcessBuilder builder = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT);
        builder.environment().keySet().removeIf(name -> name.startsWith("ZJMS_") && !name.equals("ZJMS_SHARED_MEMORY"));
        builder.environment().merge("PATH", BUILD.resolve("bin").toString(), (rest, bin) -> bin + ":" + rest);
        builder.environment().put("LD_LIBRARY_PATH", BUILD.resolve(".libs").toString());
        builder.environment().putAll(environment);
        process = builder.start();
        output = process.inputReader(StandardCharsets.UTF_8);
    }

    static List<String> java(String classPath, String... arguments) {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of("-Dzjms.build=" + BUILD, "-Dfile.encoding=UTF-8", "-cp", classPath));
        command.addAll(List.of(arguments));
        return command;
    }

    /** The same, for a program that is too brief to repay the optimizing compiler. */
    static List<String> briefJava(String classPath, String... arguments) {
        List<String> command = java(classPath, arguments);
        command.addAll(1, List.of("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"));
        return command;
    }

    /** The jar or folder from which a class is loaded. */
    static String sourceOf(Class<?> type) {
        try {
            return Path.of(type.getProtectionDomain()
                            .getCodeSource()
                            .getLocation()
                            .toURI())
                    .toString();
        } catch (URISyntaxException e) {
            throw new AssertionError(e);
        }
    }

    static String path(Object... parts) {
        return Arrays.stream(parts).map(String::valueOf).collect(Collectors.joining(File.pathSeparator));
    }

    String readLine() throws IOException {
        return output.readLine();
    }

    /** Gives it {@code input}, and gives what it printed once it has ended with success. */
    String finish(String input) throws IOException, InterruptedException {
        try (Program self = this) {
            process.getOutputStream().write(input.getBytes(StandardCharsets.UTF_8));
            process.getOutputStream().close();
            String printed = output.lines().collect(Collectors.joining("\n"));
            if (process.waitFor() != 0) {
                throw new AssertionError(command + " ended with " + process.exitValue() + " after:\n" + printed);
            }
            return printed;
        }
    }

    /** Waits for a program that prints little. */
    boolean succeeds() throws InterruptedException {
        return process.waitFor() == 0;
    }

    @Override
    public void close() {
        process.destroyForcibly().onExit().join();
    }
}
