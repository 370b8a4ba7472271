package org.zjms;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/**
 * Runs {@link BenchmarkClient} against zjms and against ActiveMQ, in turns, and prints the median rates. It fails if a
 * ratio is below its goal. The argument is the folder that should hold both stores.
 */
final class Benchmark {
    private record Workload(String title, String destination, String mode, String tuning, double goal) {}

    private static final List<Workload> WORKLOADS = List.of(
            new Workload(
                    "Topic",
                    "dynamicTopics/bench",
                    "non-persistent",
                    "&jms.alwaysSessionAsync=false&jms.optimizeAcknowledge=true",
                    10),
            new Workload("Queue, non-persistent", "dynamicQueues/fast", "non-persistent", "", 10),
            new Workload("Queue, persistent sends", "dynamicQueues/safe", "persistent", "", 1));
    private static final int ROUNDS = 3;
    /** ActiveMQ's client settings that raise its throughput. */
    private static final String TUNING = "?jms.copyMessageOnSend=false"
            + "&jms.watchTopicAdvisories=false&tcpNoDelay=true&socketBufferSize=262144&ioBufferSize=65536"
            + "&jms.checkForDuplicates=false&wireFormat.tightEncodingEnabled=false";

    private Benchmark() {}

    public static void main(String[] arguments) throws Exception {
        Path folder = Files.createTempDirectory(Path.of(arguments[0]), "bench-").toAbsolutePath();
        boolean meetsGoals = true;
        try (Home home = new Home(folder.resolve("zjms"), "");
                ActiveMq broker = new ActiveMq(folder.resolve("activemq"))) {
            System.out.printf("%-26s %12s %12s %7s%n", "Messages a second", "zjms", "ActiveMQ", "Ratio");
            for (Workload workload : WORKLOADS) {
                List<Double> ours = new ArrayList<>();
                List<Double> theirs = new ArrayList<>();
                for (int round = 0; round < ROUNDS; round++) {
                    ours.add(measure(home, workload, "org.zjms.jndi.ZjmsInitialContextFactory", ""));
                    theirs.add(
                            measure(home, workload, ActiveMq.CONTEXT_FACTORY, broker.url() + TUNING + workload.tuning));
                }
                double ratio = median(ours) / median(theirs);
                meetsGoals &= ratio >= workload.goal;
                System.out.printf(
                        Locale.ROOT,
                        "%-26s %,12.0f %,12.0f %7.1f%s%n",
                        workload.title,
                        median(ours),
                        median(theirs),
                        ratio,
                        ratio >= workload.goal ? "" : "  below the goal of " + workload.goal);
            }
        } finally {
            try (Stream<Path> files = Files.walk(folder)) {
                files.sorted(Comparator.reverseOrder())
                        .forEach(file -> file.toFile().delete());
            }
        }
        System.out.println(
                "Load average: " + Files.readString(Path.of("/proc/loadavg")).substring(0, 14));
        System.exit(meetsGoals ? 0 : 1);
    }

    private static double measure(Home home, Workload workload, String contextFactory, String url) throws Exception {
        return Double.parseDouble(home.start(Program.java(
                        Program.CLASS_PATH,
                        "-Djava.naming.factory.initial=" + contextFactory,
                        "-Djava.naming.provider.url=" + url,
                        BenchmarkClient.class.getName(),
                        workload.destination,
                        workload.mode))
                .finish(""));
    }

    private static double median(List<Double> rates) {
        Collections.sort(rates);
        return rates.get(rates.size() / 2);
    }
}
