package dev.gda.it.shmem;

import dev.gda.api.os.Threads;
import dev.gda.testing.Eventually;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.MemorySegment;
import java.nio.channels.Pipe;
import java.util.concurrent.FutureTask;
import java.util.stream.Stream;

/** A channel read into a segment, which holds that segment's arena until this is closed. It writes nothing. */
public final class PendingRead implements AutoCloseable {
    private final Pipe pipe;
    private final Thread reader;

    public PendingRead(MemorySegment into) {
        try {
            pipe = Pipe.open();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
        reader = Threads.startDaemon(
                "reader", new FutureTask<>(() -> pipe.source().read(into.asByteBuffer())));
        Eventually.await(
                "the read to block",
                () -> Stream.of(reader.getStackTrace())
                        .anyMatch(frame -> frame.getMethodName().equals("read0")));
    }

    @Override
    public void close() {
        try (Pipe.SourceChannel _ = pipe.source()) {
            pipe.sink().close();
            Threads.join(reader);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
