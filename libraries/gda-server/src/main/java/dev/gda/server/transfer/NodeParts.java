package dev.gda.server.transfer;

import dev.gda.server.memory.BufferPool;
import dev.gda.server.memory.BufferTable;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.poll.PollLoop;
import java.time.Duration;
import java.util.concurrent.Executor;
import java.util.concurrent.SynchronousQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;

/** What a node's connections share. */
public final class NodeParts {
    /** An import on one host is a mapping, and Linux allows 65,530 of those by default. */
    private static final int MOST_IMPORTS = 16_384;

    private static final int IDLE_MILLIS = 500;

    public final BufferTable<ServedMemory> buffers;

    /** Platform threads, since providers may block in native code. They end by themselves. */
    public final Executor threads = new ThreadPoolExecutor(
            0,
            Integer.MAX_VALUE,
            IDLE_MILLIS,
            TimeUnit.MILLISECONDS,
            new SynchronousQueue<>(),
            Thread.ofPlatform()
                    .name("gda-node-worker")
                    .daemon()
                    .inheritInheritableThreadLocals(false)
                    .factory());

    final PollLoop poller;
    final BufferPool pool;
    final Duration timeout;
    final ImportLimit importedFiles;
    final ImportLimit importedMemory = new ImportLimit(MOST_IMPORTS);

    public NodeParts(
            PollLoop poller, BufferTable<ServedMemory> buffers, BufferPool pool, int openFiles, Duration timeout) {
        this.poller = poller;
        this.buffers = buffers;
        this.pool = pool;
        this.timeout = timeout;
        this.importedFiles = new ImportLimit(Math.max(1, openFiles / 2));
    }
}
