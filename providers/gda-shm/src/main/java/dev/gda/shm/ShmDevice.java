package dev.gda.shm;

import dev.gda.api.Capabilities;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.DescriptorServer;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.wire.WireReader;
import dev.gda.shm.agent.TargetAgent;
import dev.gda.shm.control.ControlArea;
import dev.gda.shm.control.Membarrier;
import dev.gda.shm.control.RemoteWriters;
import dev.gda.shm.queue.DeviceResources;
import dev.gda.shm.queue.ShmQueuePair;
import dev.gda.shm.queue.SplitCopier;
import dev.gda.shm.region.LocalRegion;
import dev.gda.shm.region.PeerRegion;
import dev.gda.shm.region.RegionContext;
import java.util.ServiceLoader;
import org.jspecify.annotations.Nullable;

/** The host's memory as a device. */
final class ShmDevice extends AbstractDevice {
    static final String PROVIDER = "shm";
    static final String NAME = "memory";

    /** Whether to try reading memory that cannot be mapped by cross-memory attach, before asking its owner. */
    static final Setting<Boolean> ATTACH = Setting.flag("shm.attach", true);

    /** Whether a second thread takes part in long gets that the kernel carries out, and in long lists. */
    static final Setting<Boolean> SPLIT = Setting.flag("shm.split", true);

    /** One request is one copy, which deregistration and close may have to wait for. */
    private static final long LARGEST_MESSAGE = 64 << 20;

    private final ResourceStack resources = new ResourceStack();
    private final DeviceResources context;

    ShmDevice(Settings settings) {
        this(
                settings,
                ServiceLoader.load(GpuSharing.class, ShmDevice.class.getClassLoader())
                        .findFirst()
                        .orElse(null));
    }

    private ShmDevice(Settings settings, @Nullable GpuSharing gpus) {
        super(
                PROVIDER,
                NAME,
                Capabilities.of(DeviceResources.INLINE_LIMIT, LARGEST_MESSAGE, Capabilities.Atomics.CPU)
                        .withMapsPeers(true)
                        .withSocketPerQueuePair(true)
                        .withCopiesWithinHost(true)
                        .withGpuMemory(gpus != null),
                settings);
        try {
            RegionTable<LocalRegion> locals = new RegionTable<>();
            Membarrier barrier = resources.add(new Membarrier(), Membarrier::close);
            RemoteWriters writers =
                    resources.add(new RemoteWriters(barrier, settings.get(Settings.LIVENESS)), RemoteWriters::close);
            SplitCopier copier = resources.add(new SplitCopier(settings.get(SPLIT)), SplitCopier::close);
            TargetAgent agent = resources.add(new TargetAgent(locals), TargetAgent::close);
            DescriptorServer server = resources.add(new DescriptorServer(), DescriptorServer::close);
            ControlArea control = resources.add(new ControlArea(server), ControlArea::close);
            context = new DeviceResources(
                    new RegionContext(server, control, writers, gpus, settings.get(Settings.STARTUP)),
                    locals,
                    new RegionTable<>(),
                    barrier,
                    copier,
                    server.offerConnection(agent::serve),
                    settings.get(ATTACH),
                    settings.get(Settings.LIVENESS));
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        return new LocalRegion(context.regions(), context.locals(), memory);
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        return new PeerRegion(context.regions(), context.imports(), memory, in);
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        return new ShmQueuePair(this, context, options);
    }

    @Override
    protected void release() {
        resources.close();
    }
}
