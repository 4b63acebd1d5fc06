package dev.gda.cli.run;

import java.io.IOException;
import java.io.InputStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.Consumer;

/** A thread that copies one stream of a rank to a sink, byte for byte, in whole lines. */
final class LinePump {
    static final int LONGEST_LINE = 64 << 20;

    private static final Duration QUIET = Duration.ofMillis(500);

    private final int rank;
    private final InputStream in;
    private final LineSink sink;
    private final Consumer<IOException> onFailure;
    private final Thread thread;
    private volatile long reads;
    private volatile boolean reading;

    // Guarded by this.
    private byte[] pending = new byte[1 << 13];
    private int length;

    /** With {@code wholeLines} off, as for the only rank, a prompt shows at once. */
    LinePump(int rank, InputStream in, LineSink sink, boolean wholeLines, Consumer<IOException> onFailure) {
        this.rank = rank;
        this.in = in;
        this.sink = sink;
        this.onFailure = onFailure;
        thread = Thread.ofPlatform().daemon().name("output-" + rank).unstarted(() -> pump(wholeLines));
    }

    LinePump start() {
        thread.start();
        return this;
    }

    /**
     * Waits for the rest of an ended rank's output, however slowly the sink takes it. A process that the rank left
     * behind may hold the pipe open for ever, so silence counts as the end too.
     */
    void drain() throws InterruptedException {
        long seen = -1;
        while (!thread.join(QUIET)) {
            if (reading && reads == seen) {
                try {
                    flush();
                } catch (IOException e) {
                    onFailure.accept(e);
                }
                return;
            }
            seen = reading ? reads : -1;
        }
    }

    @SuppressWarnings("NonAtomicVolatileUpdate") // one writer
    private void pump(boolean wholeLines) {
        byte[] chunk = new byte[1 << 16];
        try {
            for (int count; (count = read(chunk)) > 0; reads++) {
                int end = count;
                while (wholeLines && end > 0 && chunk[end - 1] != '\n') {
                    end--;
                }
                append(chunk, 0, end);
                if (end > 0) {
                    flush();
                }
                append(chunk, end, count);
            }
            flush();
        } catch (IOException e) {
            onFailure.accept(e);
        }
    }

    private int read(byte[] chunk) {
        reading = true;
        try {
            return in.read(chunk);
        } catch (IOException closed) {
            return -1;
        } finally {
            reading = false;
        }
    }

    private synchronized void append(byte[] chunk, int from, int to) throws IOException {
        int count = to - from;
        if (length > LONGEST_LINE) {
            flush();
        }
        if (length + count > pending.length) {
            pending = Arrays.copyOf(pending, 2 * (length + count));
        }
        System.arraycopy(chunk, from, pending, length, count);
        length += count;
    }

    private synchronized void flush() throws IOException {
        if (length > 0) {
            sink.write(rank, pending, length);
            length = 0;
        }
    }
}
