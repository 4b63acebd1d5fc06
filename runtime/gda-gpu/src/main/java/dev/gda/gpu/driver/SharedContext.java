package dev.gda.gpu.driver;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A context with its streams, code and memory, which all ranks in this process share. Thread-safe. */
public final class SharedContext extends DriverContext {
    /** What the contexts of one driver have in common. It is also the lock for their counts of users. */
    record Common(
            List<SharedContext> live,
            PinnedPages pins,
            ArgumentOwners owners,
            Allocations allocations,
            HostAtomics atomics) {}

    public final Streams streams = new Streams(this);
    public final Modules modules = new Modules(this);
    public final CopyStreams copies = new CopyStreams(this);
    public final ArgumentOwners owners;
    public final Allocations allocations;
    public final HostAtomics atomics;

    private final Common common;
    private final GpuImports imports = new GpuImports(this, streams);
    private final Map<Long, KernelMonitor> monitors = new ConcurrentHashMap<>();
    private int users = 1;
    boolean retainsPrimary;

    SharedContext(Driver driver, long handle, Common common) {
        super(driver, handle);
        this.common = common;
        this.owners = common.owners;
        this.allocations = common.allocations;
        this.atomics = common.atomics;
    }

    public SharedContext retain() {
        synchronized (common) {
            if (users == 0) {
                throw new IllegalStateException("This GPU is closed");
            }
            users++;
            return this;
        }
    }

    public void release() {
        synchronized (common) {
            if (--users == 0) {
                common.live.remove(this);
                streams.close();
                modules.unload();
                copies.close();
                if (retainsPrimary) {
                    driver.status(DriverCall.RELEASE_PRIMARY, device);
                }
            }
        }
    }

    @Override
    public long allocate(DriverCall call, long bytes) {
        streams.runDeferred();
        return super.allocate(call, bytes);
    }

    /** Gives another rank's memory an address in this context, until the result is closed. */
    public Attachment attach(GpuExport memory) {
        Attachment attached = imports.attach(memory);
        // A rank in this process may close its buffer while this one still reaches it.
        Runnable release = memory.isOfThisProcess() && memory.size > 0 ? allocations.hold(memory.address) : () -> {};
        return new Attachment(attached.address(), () -> {
            attached.close();
            release.run();
        });
    }

    /** PinnedPages whole host pages. Unpinning may wait for kernels, and cannot be deferred: the address may be reused at once. */
    public Attachment pin(long address, long bytes, boolean readOnly) {
        return common.pins.pin(this, address, bytes, readOnly);
    }

    /** From now on, a kernel argument that holds this word has this monitor. Null ends that. */
    public void setMonitor(long word, @Nullable KernelMonitor monitor) {
        monitors.compute(word, (_, _) -> monitor);
    }

    public @Nullable KernelMonitor monitorOf(long word) {
        return monitors.get(word);
    }
}
