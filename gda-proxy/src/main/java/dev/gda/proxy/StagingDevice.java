package dev.gda.proxy;

import dev.gda.api.Access;
import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.GpuMemory;
import dev.gda.api.Progress;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.GpuRegistrar;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.spi.GpuDirect;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.proxy.consumer.ProxyThread;
import dev.gda.proxy.staging.StagedMemory;
import dev.gda.proxy.staging.StagedQueuePair;
import dev.gda.proxy.staging.StagedRegions;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.slf4j.LoggerFactory;

/**
 * A device beside another, which takes GPU memory whether or not the other can. Where it can, the keys are its own, and
 * serve its queue pairs too. Where it cannot, the memory is {@linkplain GpuReach#STAGED staged}: a thread at each end
 * copies it through pinned memory, piece by piece, while the other device moves the pieces before.
 *
 * <p>These queue pairs also take the other device's keys, and connect only to their like. Thread-safe.
 */
public final class StagingDevice extends AbstractDevice {
    private final Device plain;
    private final StagedRegions regions;
    private final Set<String> warned;
    private final @Nullable GpuRegistrar registrar;
    private @Nullable ProxyThread thread;

    /** A NIC that is far from a GPU may fail its trial and never be used for it, so the warning waits for a use. */
    private volatile @Nullable String failedTrial;

    private StagingDevice(Device plain, Settings settings, StagedRegions regions, Set<String> warned) {
        super(plain.provider(), plain.name(), capabilitiesOver(plain.capabilities(), regions.hasDriver()), settings);
        this.plain = plain;
        this.regions = regions;
        this.warned = warned;
        this.registrar = regions.hasDriver() ? new GpuRegistrar(regions.direct()) : null;
    }

    /** The device stays the caller's, and must outlive the result. Nothing starts before the first queue pair. */
    public static StagingDevice beside(Device device, Settings settings) {
        return beside(List.of(device), settings).getFirst();
    }

    /** As {@link #beside(Device, Settings)}, for devices that warn of staging only once for each provider. */
    public static List<StagingDevice> beside(List<Device> devices, Settings settings) {
        Set<String> warned = ConcurrentHashMap.newKeySet();
        return devices.stream()
                .map(device -> new StagingDevice(device, settings, new StagedRegions(), warned))
                .toList();
    }

    /** Takes a region that a staging device has registered. */
    public static GpuReach reachOf(Region region) {
        return ((Registered) registrationOf(region)).reach;
    }

    /** Takes a region that a staging device has imported. */
    public static GpuReach reachOf(RemoteRegion region) {
        return ((Imported) importOf(region)).reach;
    }

    /** Returns the PCI address of the GPU that a NIC reaches through this region; empty if that is not known. */
    public static String gpuOf(Region region) {
        return ((Registered) registrationOf(region)).gpu;
    }

    /** As {@link #gpuOf(Region)}, on the owner's host. */
    public static String gpuOf(RemoteRegion region) {
        return ((Imported) importOf(region)).gpu;
    }

    @Override
    public @Nullable Progress progress() {
        return plain.progress();
    }

    @Override
    public @Nullable String pciAddress() {
        return plain.pciAddress();
    }

    @Override
    protected String dialect() {
        return provider() + " with staging";
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        GpuMemory gpu = memory.gpu();
        if (gpu == null || registrar == null || !regions.serves(gpu)) {
            return new Registered(
                    gpu == null ? GpuReach.HOST : reachByPlain(false), "", memory.registerWith(plain), null);
        }
        GpuDirect driver = regions.direct();
        String place = gpu.size() == 0 ? "" : driver.pciAddress(gpu);
        GpuReach reach = reachByPlain(gpu.size() == 0 || driver.ordersWrites(gpu, settings()));
        GpuRegistrar.Outcome outcome = registrar.register(plain, gpu, memory.rights());
        if (outcome.region() == null) {
            return staged(memory, outcome);
        }
        if (reach == GpuReach.UNORDERED && warned.add("flushes")) {
            LoggerFactory.getLogger(StagingDevice.class)
                    .warn(
                            "GPU {} does not order a NIC's writes, or GDA_GPU_FLUSH is on, so a read flushes them before each signal and after gets.",
                            place);
        }
        return new Registered(reach, place, outcome.region(), regions.add(memory, false));
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        GpuReach reach = in.getEnum(GpuReach.class);
        String gpu = in.getString();
        int token = in.getInt();
        byte[] descriptor = in.getBytes();
        if (reach != GpuReach.STAGED) {
            try {
                RemoteRegion region = plain.importRegion(descriptor);
                return new Imported(reach, gpu, region.key(), region::close);
            } catch (GdaException refused) {
                if (reach != GpuReach.COPIED || token == 0 || refused.getClass() != GdaException.class) {
                    throw refused;
                }
                warnOnce("a neighbour's does not open. " + refused.getMessage());
            }
        }
        return new Imported(GpuReach.STAGED, gpu, token, regions.addRemote(token, memory));
    }

    @Override
    protected synchronized QueuePair newQueuePair(QueuePairOptions options) {
        String reason = failedTrial;
        if (reason != null) {
            warnOnce(reason);
        }
        if (thread == null) {
            long spin = Waiter.nanos(settings().get(ProxyDevice.SPIN));
            thread = new ProxyThread("staging-" + name(), spin, plain.progress(), regions::failLinks);
            thread.thread.start();
        }
        return new StagedQueuePair(this, options, plain, regions, thread);
    }

    @Override
    protected synchronized void release() {
        if (thread != null) {
            thread.stop();
        }
    }

    private GpuReach reachByPlain(boolean ordered) {
        return plain.capabilities().copiesWithinHost()
                ? GpuReach.COPIED
                : ordered ? GpuReach.DIRECT : GpuReach.UNORDERED;
    }

    private Registered staged(LocalMemory memory, GpuRegistrar.Outcome outcome) {
        Registered registered = new Registered(GpuReach.STAGED, "", null, regions.add(memory, true));
        String reason = outcome.obstacle();
        if (outcome.failedTrial()) {
            failedTrial = reason;
        } else if (!memory.rights().contains(Access.RELAXED)) {
            warnOnce(reason);
        } else if (warned.add("relaxed")) {
            // Its owner has a strict key for the same memory, and uses that.
            LoggerFactory.getLogger(StagingDevice.class)
                    .warn("{} cannot write GPU memory with relaxed ordering, since {}", this, reason);
        }
        return registered;
    }

    private void warnOnce(String reason) {
        if (warned.add(provider())) {
            LoggerFactory.getLogger(StagingDevice.class)
                    .warn("GPU memory is staged through pinned memory on {}, since {}", this, reason);
        }
    }

    private static Capabilities capabilitiesOver(Capabilities plain, boolean hasDriver) {
        return Capabilities.of(
                        Math.min(QueuePair.MESSAGE_LIMIT, plain.inlineLimit()),
                        Math.min(StagedQueuePair.PIECE_BYTES, plain.largestMessage()),
                        plain.atomics())
                .withGpuMemory(hasDriver || plain.gpuMemory())
                .withSocketPerQueuePair(plain.socketPerQueuePair())
                .withOrdersAtomics(plain.ordersAtomics())
                .withCopiesWithinHost(plain.copiesWithinHost());
    }

    /** Memory that the other device has is offered for staging too, for the peers that fail to import it. */
    private record Registered(
            GpuReach reach,
            String gpu,
            @Nullable Region direct,
            @Nullable StagedMemory staged) implements Registration {
        @Override
        public int key() {
            return direct != null ? direct.key() : token();
        }

        @Override
        public void describe(WireWriter out) {
            out.putEnum(reach)
                    .putString(gpu)
                    .putInt(token())
                    .putBytes(direct == null ? new byte[0] : direct.descriptor());
        }

        @Override
        public Runnable suspend() {
            return direct == null ? () -> {} : AbstractDevice.suspend(direct);
        }

        @Override
        public void release() {
            if (staged != null) {
                staged.close();
            }
            if (direct != null) {
                direct.close();
            }
        }

        private int token() {
            return staged == null ? 0 : staged.token;
        }
    }

    private record Imported(GpuReach reach, String gpu, int key, Runnable onRelease) implements Import {
        @Override
        public void release() {
            onRelease.run();
        }
    }
}
