package dev.gda.gpu.driver;

import dev.gda.api.GdaException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** A context with its streams, code and memory, which all ranks in this process share. Whoever gets one calls {@link #release}. Thread-safe. */
public final class SharedContext extends DriverContext {
    // Addresses are unique in a process, so all its contexts share these.
    public static final ArgumentOwners OWNERS = new ArgumentOwners();
    public static final Allocations ALLOCATIONS = new Allocations();
    public static final HostAtomics ATOMICS = new HostAtomics();
    private static final PinnedPages PINS = new PinnedPages();

    /** The class's lock guards this, and each context's count of users. */
    private static final List<SharedContext> LIVE = new ArrayList<>();

    public final Streams streams = new Streams(this);
    public final Modules modules = new Modules(this);
    public final CopyStreams copies = new CopyStreams(this);
    public final CopyKernelLoader copyKernel = new CopyKernelLoader(this, streams, modules, copies);

    private final GpuImports imports = new GpuImports(this, streams);
    private final Map<Long, KernelMonitor> monitors = new ConcurrentHashMap<>();
    private int users = 1;
    private boolean retainsPrimary;

    private SharedContext(Driver driver, long handle) {
        super(driver, handle);
    }

    /** Returns the context that libraries on the CUDA runtime use too. HIP has no others, and names them by device. */
    public static synchronized SharedContext primary(int device) {
        Driver driver = Driver.get();
        int count = driver.deviceCount();
        if (device < 0 || device >= count) {
            throw new IllegalArgumentException("There is no GPU " + device + ": they go from 0 to " + (count - 1));
        }
        if (driver.isHip()) {
            return share(driver, device);
        }
        long handle = driver.result(DriverCall.RETAIN_PRIMARY, out -> {
            int status = driver.status(DriverCall.RETAIN_PRIMARY, out, device);
            if (status == driver.value(Constant.OUT_OF_MEMORY)) {
                throw new GdaException(
                        "Cannot open GPU " + device + ", as " + driver.describe(DriverCall.RETAIN_PRIMARY, status)
                                + ". Its memory is full, or too many processes share it: make ranks that share a GPU threads, or"
                                + " lower CUDA_DEVICE_MAX_CONNECTIONS.");
            }
            return status;
        });
        try {
            SharedContext context = share(driver, handle);
            if (context.retainsPrimary) {
                driver.status(DriverCall.RELEASE_PRIMARY, device);
            }
            context.retainsPrimary = true;
            return context;
        } catch (RuntimeException e) {
            driver.status(DriverCall.RELEASE_PRIMARY, device);
            throw e;
        }
    }

    public static synchronized SharedContext adopt(long handle) {
        Driver driver = Driver.get();
        if (handle == 0 && !driver.isHip()) {
            throw new IllegalArgumentException("A CUDA context cannot be 0. Use Gpu.open for a GPU's primary context.");
        }
        return driver.isHip() ? primary(Math.clamp(handle, -1, Integer.MAX_VALUE)) : share(driver, handle);
    }

    /** Returns a context on the GPU that owns this memory. */
    public static synchronized SharedContext owning(long address) {
        Driver driver = Driver.get();
        int device = driver.deviceOf(address);
        if (device < 0) {
            throw new IllegalArgumentException("0x" + Long.toHexString(address) + " is not an address of GPU memory");
        }
        return LIVE.stream()
                .filter(context -> context.driver.equals(driver) && context.device == device)
                .findFirst()
                .map(SharedContext::retain)
                .orElseGet(() -> primary(device));
    }

    /**
     * Returns a context from which to reach the GPU at this PCI address. A new one takes hundreds of megabytes there, so
     * it is made only in a process that has none.
     */
    static synchronized SharedContext nearest(String pciAddress) {
        return LIVE.stream()
                .filter(context -> context.pciAddress.equals(pciAddress))
                .findFirst()
                .or(() -> LIVE.stream()
                        .filter(context -> context.canMap(pciAddress))
                        .findFirst())
                .or(() -> LIVE.stream().findFirst())
                .map(SharedContext::retain)
                .orElseGet(() -> primary(Math.max(0, Driver.get().deviceAt(pciAddress))));
    }

    private static SharedContext share(Driver driver, long handle) {
        for (SharedContext context : LIVE) {
            if (context.driver.equals(driver) && context.handle == handle) {
                return context.retain();
            }
        }
        SharedContext context = new SharedContext(driver, handle);
        LIVE.add(context);
        return context;
    }

    public SharedContext retain() {
        synchronized (SharedContext.class) {
            if (users == 0) {
                throw new IllegalStateException("This GPU is closed");
            }
            users++;
            return this;
        }
    }

    public void release() {
        synchronized (SharedContext.class) {
            if (--users == 0) {
                LIVE.remove(this);
                copyKernel.close();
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
    public long allocate(DriverCall call, long bytes, Constant flags) {
        streams.runDeferred();
        return super.allocate(call, bytes, flags);
    }

    /** Offers memory of this GPU to the ranks on this host. */
    public GpuExport export(long address, long bytes) {
        return new GpuExport(this, address, bytes, ALLOCATIONS);
    }

    /** Ends the closed attachments that their owners are waiting for, even if that waits for kernels. */
    public void finishDetaching() {
        imports.finishClosing();
    }

    /** Gives another rank's memory an address in this context, until the result is closed. */
    public Attachment attach(GpuExport memory) {
        Attachment attached = imports.attach(memory);
        // A rank in this process may close its buffer while this one still reaches it.
        Runnable release = memory.isOfThisProcess() && memory.size > 0 ? ALLOCATIONS.hold(memory.address) : () -> {};
        return new Attachment(attached.address(), () -> {
            attached.close();
            release.run();
        });
    }

    /** Pins whole host pages. Unpinning may wait for kernels, and cannot be deferred: the address may be reused at once. */
    public Attachment pin(long address, long bytes, boolean readOnly) {
        return PINS.pin(this, address, bytes, readOnly);
    }

    /** From now on, a kernel argument that holds this word has this monitor. Null ends that. */
    public void setMonitor(long word, @Nullable KernelMonitor monitor) {
        monitors.compute(word, (_, _) -> monitor);
    }

    public @Nullable KernelMonitor monitorOf(long word) {
        return monitors.get(word);
    }
}
