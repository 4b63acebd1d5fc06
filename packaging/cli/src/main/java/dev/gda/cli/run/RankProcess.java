package dev.gda.cli.run;

import dev.gda.api.PeerFailedException;
import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** One rank's process and its output. */
final class RankProcess {
    private static final byte[] INCUBATOR_WARNING =
            "WARNING: Using incubator modules: jdk.incubator.vector\n".getBytes(StandardCharsets.US_ASCII);
    private static final String UNCAUGHT = "Exception in thread \"main\" ";
    private static final Pattern NAMED_RANK = Pattern.compile("[Rr]ank (\\d{1,9})");
    private static final int LONGEST_CAUSE = 400;
    private static final int SIGNAL_BASE = 128;
    private static final Map<Integer, String> SIGNALS = Map.of(
            1, "SIGHUP",
            2, "SIGINT",
            6, "SIGABRT: the JVM crashed",
            7, "SIGBUS",
            9, "SIGKILL, which the kernel also sends when memory runs out",
            11, "SIGSEGV",
            15, "SIGTERM");

    private final int rank;
    private final Process process;
    private final List<LinePump> pumps = new ArrayList<>();
    private final List<ProcessHandle> descendants = new ArrayList<>();
    private volatile @Nullable String cause;

    /** The rank dies with the calling thread, which must therefore outlive the job. */
    RankProcess(int rank, List<String> command, Map<String, String> variables) throws IOException {
        this.rank = rank;
        ProcessBuilder builder = new ProcessBuilder(command)
                .redirectInput(
                        rank == 0
                                ? ProcessBuilder.Redirect.INHERIT
                                : ProcessBuilder.Redirect.from(new File("/dev/null")));
        // Variables that are not text in this locale survive only if they are left alone.
        variables.forEach((name, value) -> {
            if (!value.equals(System.getenv(name))) {
                builder.environment().put(name, value);
            }
        });
        process = builder.start();
    }

    void passOutput(LineSink out, LineSink err, boolean alone, Consumer<IOException> onFailure) {
        LineSink watched = (writer, bytes, length) -> passErrors(err, bytes, length);
        pumps.add(new LinePump(rank, process.getInputStream(), out, !alone, onFailure).start());
        pumps.add(new LinePump(rank, process.getErrorStream(), watched, true, onFailure).start());
    }

    int rank() {
        return rank;
    }

    Process process() {
        return process;
    }

    void drainOutput() throws InterruptedException {
        for (LinePump pump : pumps) {
            pump.drain();
        }
    }

    /** Signals the rank and whatever it has started. Unlike {@link Process#destroy}, leaves its pipes open. */
    synchronized void stop(boolean byForce) {
        if (process.isAlive()) {
            process.descendants().forEach(descendants::add);
        }
        Consumer<ProcessHandle> signal = byForce ? ProcessHandle::destroyForcibly : ProcessHandle::destroy;
        signal.accept(process.toHandle());
        descendants.forEach(signal);
    }

    /** Returns whether the rank failed only because another did. */
    boolean followedAnother() {
        String text = cause;
        return text != null && text.startsWith(PeerFailedException.class.getName());
    }

    /** Returns the rank whose loss in mid-job made this one fail, or -1. */
    int lostPeer() {
        String text = String.valueOf(cause);
        Matcher named = NAMED_RANK.matcher(text);
        return followedAnother() && !text.contains("before the job started") && named.find()
                ? Integer.parseInt(named.group(1))
                : -1;
    }

    boolean wasKilled() {
        return SIGNALS.containsKey(process.exitValue() - SIGNAL_BASE);
    }

    String describeFailure() {
        int status = process.exitValue();
        String detail = wasKilled() ? " (" + SIGNALS.get(status - SIGNAL_BASE) + ")" : "";
        return "rank " + rank + " failed with status " + status + detail + (cause == null ? "" : ": " + cause);
    }

    /** Leaves out the JVM's warning about a module that the launcher added, and notes why {@code main} ended. */
    private void passErrors(LineSink err, byte[] bytes, int length) throws IOException {
        int kept = 0;
        for (int start = 0, end = 0; start < length; start = end) {
            while (end < length && bytes[end++] != '\n') {}
            if (!Arrays.equals(bytes, start, end, INCUBATOR_WARNING, 0, INCUBATOR_WARNING.length)) {
                noteCause(new String(bytes, start, Math.min(end - start, LONGEST_CAUSE), StandardCharsets.UTF_8));
                System.arraycopy(bytes, start, bytes, kept, end - start);
                kept += end - start;
            }
        }
        if (kept > 0) {
            err.write(rank, bytes, kept);
        }
    }

    private void noteCause(String line) {
        for (String prefix : List.of(UNCAUGHT, RankMain.CANNOT_START)) {
            if (line.startsWith(prefix)) {
                cause = line.substring(prefix.length()).strip() + (line.endsWith("\n") ? "" : " ...");
            }
        }
    }
}
