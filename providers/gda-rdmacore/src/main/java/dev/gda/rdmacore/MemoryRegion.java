package dev.gda.rdmacore;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.SharedMemory;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.MemoryFaultException;
import dev.gda.api.base.Registration;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.api.wire.WireWriter;
import java.lang.foreign.MemorySegment;
import java.util.LinkedHashSet;
import java.util.SequencedSet;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** An {@code ibv_mr}. Only with {@link Access#RELAXED} does it have relaxed ordering, which lets a flag overtake its data. */
final class MemoryRegion implements Registration {
    /** Stands for an empty region, which drivers refuse and no request looks at. */
    private static final long NONE = 0;

    /** Added to an address, it gives one that no memory has. */
    private static final long NOWHERE = 1L << 62;

    /** Enough for a driver that reuses keys, which gives the same few again. */
    private static final int MOST_GIVEN_KEYS = 64;

    private static final String PEER_MEMORY = "the GPU driver's peer-memory module (nvidia-peermem, or amdgpu's)";

    private static final Logger LOG = LoggerFactory.getLogger(MemoryRegion.class);

    private final RdmaLibrary verbs;
    private final long domain;
    private final Port port;
    private final LocalMemory memory;
    private final FileWatcher watcher;
    private final RetiredKeys retiredKeys;
    private final Runnable fileCheck = this::checkFile;
    private final int lkey;

    // A file's registration is withdrawn when the file changes, and made anew for the next descriptor.
    private long region = NONE;
    private long bytes;
    private long modifiedNanos;
    private @Nullable SharedMemory copy;
    private @Nullable BooleanSupplier keysInUse;

    /** The latest rkeys that it has had. Peers are not told when a file's is withdrawn, so they may have any of them. */
    private final SequencedSet<Integer> givenKeys = new LinkedHashSet<>(2);

    MemoryRegion(
            RdmaLibrary verbs,
            long domain,
            Port port,
            FileWatcher watcher,
            RetiredKeys retiredKeys,
            LocalMemory memory) {
        this.verbs = verbs;
        this.domain = domain;
        this.port = port;
        this.watcher = watcher;
        this.retiredKeys = retiredKeys;
        this.memory = memory;
        registerWhatIsThere();
        lkey = region == NONE ? 0 : (int) Ibv.Mr.LKEY.read(region);
        if (memory.mayShrink()) {
            watcher.add(fileCheck);
        }
    }

    @Override
    public int key() {
        return lkey;
    }

    @Override
    public synchronized void describe(WireWriter out) {
        if (memory.mayShrink()) {
            checkFile();
            if (region == NONE) {
                registerWhatIsThere();
            }
        }
        out.putInt(region == NONE ? 0 : rkey(region));
    }

    @Override
    public synchronized void guardKeys(BooleanSupplier inUse) {
        keysInUse = inUse;
    }

    @Override
    public synchronized void release() {
        watcher.remove(fileCheck);
        MemorySegment segment = memory.segment();
        // Whoever closes a region has guarded its keys, or settled that with the peers. An arena's close tells nobody.
        for (int rkey : givenKeys) {
            if (keysInUse != null) {
                retiredKeys.add(rkey, memory.address(), memory.size(), keysInUse);
            } else if (isServed()
                    && memory.shared() == null
                    && segment != null
                    && !segment.scope().isAlive()) {
                retiredKeys.add(rkey, memory.address(), memory.size());
            }
        }
        givenKeys.clear();
        deregister();
    }

    private void deregister() {
        Cleanup cleanup = new Cleanup();
        if (region != NONE) {
            cleanup.run(() -> free(region));
        }
        if (copy != null) {
            cleanup.run(copy::close);
        }
        region = NONE;
        copy = null;
        cleanup.finish();
    }

    private void free(long made) {
        RdmaErrors.requireFreed(verbs.call("ibv_dereg_mr", made), "a memory region on " + port.name());
    }

    private static int rkey(long made) {
        return (int) Ibv.Mr.RKEY.read(made);
    }

    private boolean isServed() {
        return !memory.rights().isEmpty();
    }

    /**
     * Deregisters a file that the NIC would serve wrongly, so that operations with the keys given out fail. A file that
     * was emptied and written again has new pages, and nothing tells that from any other change. So a read-only one
     * must not change at all.
     */
    private synchronized void checkFile() {
        try {
            memory.hold();
        } catch (MemoryFaultException beingReleased) {
            return;
        }
        try {
            boolean intact = isPresent(bytes) && (memory.writable() || memory.modifiedNanos() == modifiedNanos);
            // Not even 0 bytes are present once the region or its arena is closing, which is no change of the file.
            if (region != NONE && !intact && isPresent(0)) {
                deregister();
                LOG.warn(
                        "A file of which {} bytes were registered with {} has been shortened or changed, so operations on it fail. Give peers a new descriptor, or register it again.",
                        bytes,
                        port.name());
            }
        } catch (GdaException e) {
            LOG.error("Cannot stop serving a file that has been shortened or changed", e);
        } finally {
            memory.drop();
        }
    }

    private boolean isPresent(long leading) {
        return memory.isPresent(memory.address(), leading);
    }

    /** Of a file that is shorter than its mapping, only what it holds is registered. */
    private void registerWhatIsThere() {
        modifiedNanos = memory.modifiedNanos();
        bytes = memory.mayShrink() ? 0 : memory.size();
        for (long step = Long.highestOneBit(memory.size() - bytes); step > 0; step /= 2) {
            bytes += isPresent(bytes + step) ? step : 0;
        }
        region = bytes == 0 ? NONE : register();
        if (region != NONE) {
            givenKeys.addLast(rkey(region));
        }
        if (givenKeys.size() > MOST_GIVEN_KEYS) {
            givenKeys.removeFirst();
        }
    }

    private long register() {
        if (bytes > port.nic.largestRegion()) {
            throw new GdaException("Cannot " + action() + ", which takes at most " + port.nic.largestRegion()
                    + " in one region. Register it in parts.");
        }
        GpuMemory gpu = memory.gpu();
        if (gpu != null && gpu.dmaBuf() != GpuMemory.NO_DMA_BUF) {
            return registerDmaBuf(gpu);
        }
        RdmaLibrary.Result result = registerByAddress();
        if (result.value() == 0
                && result.errno() == RdmaErrors.Linux.EFAULT
                && !memory.writable()
                && verbs.has("ibv_reg_mr_iova2")) {
            return registerCopy();
        }
        String cure = gpu != null
                ? "Load " + PEER_MEMORY + ", or pass a dma-buf."
                : "Check that all of it is mapped and fits in RAM. Linux does not pin a writable mapping of a file on"
                        + " disk: map it read-only.";
        return checked(result, cure);
    }

    private long registerDmaBuf(GpuMemory gpu) {
        int page = Mapping.pageSize();
        if ((gpu.address() - gpu.dmaBufOffset()) % page != 0) {
            throw new IllegalArgumentException("Address 0x" + Long.toHexString(gpu.address()) + " cannot lie at offset "
                    + gpu.dmaBufOffset() + " of a dma-buf: both must be equally far into a page of " + page + " bytes");
        }
        String refusal = "libibverbs has no ibv_reg_dmabuf_mr";
        if (verbs.has("ibv_reg_dmabuf_mr")) {
            RdmaLibrary.Result result = withFreshKey((named, access) -> verbs.call(
                    "ibv_reg_dmabuf_mr", domain, gpu.dmaBufOffset(), gpu.size(), named, gpu.dmaBuf(), access));
            if (result.value() != 0) {
                return result.value();
            }
            refusal = Libc.describe(result.errno());
        }
        // The GPU's driver may export a dma-buf that the NIC's cannot take.
        long registered = checked(
                registerByAddress(),
                "That was as peer memory, after its dma-buf failed: " + refusal + ". Load " + PEER_MEMORY
                        + "; or use Linux 5.12 and a NIC driver that takes a dma-buf.");
        LOG.debug("{} takes GPU memory as peer memory, since its dma-buf fails: {}", port.name(), refusal);
        return registered;
    }

    private RdmaLibrary.Result registerByAddress() {
        // Only the later call takes another address, or passes optional flags on and drops them where the kernel has
        // none.
        return withFreshKey((named, access) -> (access & Ibv.ACCESS_RELAXED_ORDERING) != 0
                        || (named != memory.address() && verbs.has("ibv_reg_mr_iova2"))
                ? verbs.call("ibv_reg_mr_iova2", domain, memory.address(), bytes, named, access)
                : verbs.call("ibv_reg_mr", domain, memory.address(), bytes, access));
    }

    /** One call of the driver, for a region that answers to the addresses from {@code named} on. */
    private interface Attempt {
        RdmaLibrary.Result make(long named, int access);
    }

    private RdmaLibrary.Result withFreshKey(Attempt attempt) {
        Set<Integer> stale = retiredKeys.within(memory.address(), bytes, isServed());
        try (ResourceStack placeholders = new ResourceStack()) {
            if (!stale.isEmpty()) {
                // Regions that no request fits soak the stale keys up first, so that those never work, even briefly.
                long spare = avoiding(
                                stale,
                                () -> attempt.make(memory.address() + NOWHERE, access() & Ibv.ACCESS_LOCAL_WRITE),
                                placeholders)
                        .value();
                if (spare != NONE) {
                    free(spare);
                }
            }
            return avoiding(stale, () -> attempt.make(memory.address(), access()), placeholders);
        }
    }

    /** Keeps each region that gets a stale key, so the driver has to give another. */
    private RdmaLibrary.Result avoiding(
            Set<Integer> stale, Supplier<RdmaLibrary.Result> register, ResourceStack placeholders) {
        while (true) {
            RdmaLibrary.Result result = register.get();
            if (result.value() == NONE || !stale.contains(rkey(result.value()))) {
                return result;
            }
            placeholders.add(() -> free(result.value()));
        }
    }

    /**
     * Before 6.2, Linux pins for writing even what a NIC only reads, and so refuses a read-only shared mapping. A copy
     * then answers to the mapping's addresses.
     */
    private long registerCopy() {
        long intoPage = memory.address() % Mapping.pageSize();
        copy = SharedMemory.allocate(intoPage + bytes);
        try {
            MemorySegment target = copy.segment().asSlice(intoPage);
            memory.read(memory.address(), target, 0, bytes);
            RdmaLibrary.Result result = withFreshKey(
                    (named, access) -> verbs.call("ibv_reg_mr_iova2", domain, target.address(), bytes, named, access));
            long registered = checked(result, "Use Linux 6.2 or later, or copy it to writable memory.");
            LOG.info(
                    "This kernel cannot pin a read-only mapping, so {} serves a copy of its {} bytes.",
                    port.name(),
                    bytes);
            return registered;
        } catch (RuntimeException e) {
            deregister();
            throw e;
        }
    }

    private long checked(RdmaLibrary.Result result, String cure) {
        if (result.value() != 0) {
            return result.value();
        }
        // GPU pages do not count as locked memory.
        throw memory.gpu() == null
                ? RdmaErrors.refused(action(), result.errno(), cure)
                : new GdaException("Cannot " + action() + ": " + Libc.describe(result.errno()) + ". " + cure);
    }

    private String action() {
        return "register " + memory.size() + " bytes" + (memory.gpu() == null ? "" : " of GPU memory") + " with "
                + port.name();
    }

    private int access() {
        int flags = memory.writable() ? Ibv.ACCESS_LOCAL_WRITE : 0;
        for (Access right : memory.rights()) {
            flags |= switch (right) {
                case READ -> Ibv.ACCESS_REMOTE_READ;
                case WRITE -> Ibv.ACCESS_REMOTE_WRITE;
                case ATOMIC -> port.nic.atomicAccess();
                case RELAXED -> verbs.has("ibv_reg_mr_iova2") ? Ibv.ACCESS_RELAXED_ORDERING : 0;
            };
        }
        return flags;
    }
}
