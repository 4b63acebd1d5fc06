package dev.gda.api.base;

import dev.gda.api.Access;
import dev.gda.api.Region;
import dev.gda.api.SharedMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.ArenaWatch;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import java.util.function.Consumer;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** The {@link Region} of every provider. */
final class RegisteredRegion implements Region {
    private static final Logger LOG = LoggerFactory.getLogger(Region.class);

    private final long owner;
    private final String dialect;
    private final LocalMemory memory;
    final Registration registration;
    private final boolean ownsMemory;
    private final Consumer<RegisteredRegion> onClosed;
    private Runnable stopWatching = () -> {};
    private boolean suspended;
    private volatile boolean closed;

    RegisteredRegion(
            long owner,
            String dialect,
            LocalMemory memory,
            Registration registration,
            boolean ownsMemory,
            Consumer<RegisteredRegion> onClosed) {
        this.owner = owner;
        this.dialect = dialect;
        this.memory = memory;
        this.registration = registration;
        this.ownsMemory = ownsMemory;
        this.onClosed = onClosed;
        LOG.trace("register {} bytes with key {} on {}", memory.size(), registration.key(), dialect);
    }

    @Override
    public long address() {
        return memory.address();
    }

    @Override
    public long size() {
        return memory.size();
    }

    @Override
    public int key() {
        requireOpen();
        return registration.key();
    }

    @Override
    public Set<Access> rights() {
        return memory.rights();
    }

    @Override
    public MemorySegment segment() {
        requireOpen();
        MemorySegment segment = memory.segment();
        if (segment == null) {
            throw new IllegalStateException(
                    "This region is GPU memory, which the CPU cannot read. Copy it to the host.");
        }
        return segment;
    }

    @Override
    public synchronized byte[] descriptor() {
        requireOpen();
        WireWriter out = new WireWriter();
        new RemoteMemory(owner, address(), size(), rights()).write(out);
        registration.describe(out);
        return Descriptor.REGION.seal(dialect, out);
    }

    @Override
    public void close() {
        SharedMemory shared = memory.shared();
        if (ownsMemory && shared != null) {
            shared.close(); // first, since it may refuse
        }
        synchronized (this) {
            var _ = suspend();
            deregister();
        }
    }

    /** Has the region deregistered just before its arena frees the memory. Call it before handing the region out. */
    synchronized void closeWithArena() {
        SharedMemory shared = memory.shared();
        MemorySegment watched = shared == null ? memory.segment() : shared.segment();
        try {
            if (watched != null && !closed) {
                stopWatching = ArenaWatch.beforeFree(watched, this::deregister);
            }
        } catch (IllegalStateException closedMeanwhile) {
            throw Cleanup.after(closedMeanwhile, this::deregister);
        }
    }

    /** See {@link Registration#suspend}. */
    synchronized Runnable suspend() {
        if (closed || suspended || ownsMemory || isFreed()) {
            return () -> {};
        }
        Runnable resume = registration.suspend();
        suspended = true;
        return () -> {
            synchronized (this) {
                if (!closed) {
                    suspended = false;
                    resume.run();
                }
            }
        };
    }

    /** A second caller waits here, so that it too returns only once nothing can land. */
    synchronized void deregister() {
        if (!closed) {
            closed = true;
            LOG.trace("deregister {} bytes with key {} on {}", size(), registration.key(), dialect);
            new Cleanup()
                    .run(memory::end)
                    .run(registration::release)
                    .run(stopWatching)
                    .run(() -> onClosed.accept(this))
                    .finish();
        }
    }

    private boolean isFreed() {
        MemorySegment segment = memory.segment();
        return segment != null && !segment.scope().isAlive();
    }

    private void requireOpen() {
        if (closed) {
            throw new IllegalStateException(
                    isFreed()
                            ? "This region is closed, and its memory has been freed."
                            : "This region is closed. Register the memory again to use it.");
        }
    }
}
