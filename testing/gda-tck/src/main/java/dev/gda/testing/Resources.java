package dev.gda.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/**
 * What this process holds that a leak would add to. Take it after a first use, which loads libraries for good.
 *
 * @param threads the names of the Java threads, without the JDK's own pools
 * @param descriptors what each open descriptor names, without jars and the socket for jcmd
 * @param mappings the shared mappings, which neither the JVM nor malloc makes
 */
public record Resources(List<String> threads, List<String> descriptors, List<String> mappings) {
    private static final long SETTLING_NANOS = 100_000_000;
    private static final String ATTACH_THREAD = "Attach Listener";
    private static final List<String> JDK_THREADS =
            List.of("process reaper", "ForkJoinPool", "VirtualThread", "junit", "child-output", ATTACH_THREAD);

    public static Resources now() {
        List<String> all = Thread.getAllStackTraces().keySet().stream()
                .map(Thread::getName)
                .toList();
        // Once jstack or jcmd has looked at this JVM, it keeps a thread and a socket for them.
        boolean attached = all.contains(ATTACH_THREAD);
        List<String> threads = all.stream()
                .filter(name -> JDK_THREADS.stream().noneMatch(name::startsWith))
                .sorted()
                .toList();
        try (Stream<Path> open = Files.list(Path.of("/proc/self/fd"))) {
            List<String> descriptors = open.map(Resources::target)
                    .filter(name -> !name.isEmpty() && !name.endsWith(".jar") && !name.startsWith("/proc/"))
                    .filter(name -> !(attached && withAddresses(name).contains("/.java_pid")))
                    .sorted()
                    .toList();
            List<String> mappings = Files.readAllLines(Path.of("/proc/self/maps")).stream()
                    .filter(line -> line.charAt(line.indexOf(' ') + 4) == 's')
                    // glibc maps these permanently when it first formats an error message.
                    .filter(line -> !line.contains("/gconv/") && !line.contains("/locale/"))
                    .toList();
            return new Resources(threads, descriptors, mappings);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** As {@link #now}, once what was already on its way, in or out, has come or gone. */
    public static Resources settled() {
        Resources last = now();
        while (true) {
            LockSupport.parkNanos(SETTLING_NANOS);
            Resources next = now();
            if (last.within(next) && next.within(last)) {
                return next;
            }
            last = next;
        }
    }

    /** Fails unless the process comes back to holding no more of each kind than this. */
    public void assertRestored() {
        try {
            Eventually.await("resources to be given back", () -> now().within(this));
        } catch (AssertionError e) {
            throw new AssertionError("Leaked " + describeAdded(), e);
        }
    }

    /** Names what the process holds now and did not then. */
    public String describeAdded() {
        Resources later = now();
        return "threads " + added(threads, later.threads) + ", descriptors "
                + added(descriptors, later.descriptors).stream()
                        .map(Resources::withAddresses)
                        .toList()
                + ", mappings " + added(mappings, later.mappings);
    }

    public boolean within(Resources earlier) {
        return threads.size() <= earlier.threads.size()
                && descriptors.size() <= earlier.descriptors.size()
                && mappings.size() <= earlier.mappings.size();
    }

    private static List<String> added(List<String> before, List<String> after) {
        List<String> added = new ArrayList<>(after);
        before.forEach(added::remove);
        return added;
    }

    /** A socket's number says nothing of who opened it, but its line in the kernel's tables does. */
    private static String withAddresses(String descriptor) {
        if (!descriptor.startsWith("socket:")) {
            return descriptor;
        }
        String inode = descriptor.replaceAll("\\D", "");
        for (String table : List.of("unix", "tcp", "tcp6")) {
            try {
                for (String line : Files.readAllLines(Path.of("/proc/self/net", table), ISO_8859_1)) {
                    List<String> fields = List.of(line.strip().split(" +"));
                    if (fields.contains(inode)) {
                        return descriptor + " (" + table + " " + String.join(" ", fields) + ")";
                    }
                }
            } catch (IOException noSuchProtocol) {
                // Then the socket is not of that kind.
            }
        }
        return descriptor;
    }

    private static String target(Path descriptor) {
        try {
            return Files.readSymbolicLink(descriptor).toString();
        } catch (IOException closedMeanwhile) {
            return "";
        }
    }
}
