package dev.gda.shm;

import dev.gda.api.Capabilities;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.base.AbstractQueuePair;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.DescriptorServer;
import dev.gda.api.os.Ticket;
import dev.gda.api.spi.GpuSharing;
import dev.gda.api.wire.WireReader;
import org.jspecify.annotations.Nullable;

/** The host's memory as a device. */
final class ShmDevice extends AbstractDevice {
    /** Whether to try reading memory that cannot be mapped by cross-memory attach, before asking its owner. */
    static final Setting<Boolean> ATTACH = Setting.flag("shm.attach", true);

    /** Whether a second thread takes part in long gets that the kernel carries out. */
    static final Setting<Boolean> SPLIT = Setting.flag("shm.split", true);

    static final int INLINE_LIMIT = 256;

    /** One request is one copy, which deregistration and close may have to wait for. */
    private static final long LARGEST_MESSAGE = 64 << 20;

    final KeyTable<LocalRegion> locals = new KeyTable<>();
    final KeyTable<PeerRegion> imports = new KeyTable<>();
    final @Nullable GpuSharing gpus;
    final boolean attaches;
    final SecondReader secondReader;
    final DescriptorServer server;
    final Board board;
    final PeerBoards peerBoards;
    final HostBarrier barrier;
    final Writers writers;
    final Ticket help;
    private final Helpers helpers = new Helpers(locals);

    ShmDevice(Settings settings) {
        this(settings, GpuAccess.find());
    }

    private ShmDevice(Settings settings, @Nullable GpuSharing gpus) {
        super(
                ShmProvider.NAME,
                ShmProvider.DEVICE,
                Capabilities.of(INLINE_LIMIT, LARGEST_MESSAGE, Capabilities.Atomics.CPU)
                        .withMapsPeers(true)
                        .withGpuMemory(gpus != null),
                settings);
        this.gpus = gpus;
        attaches = settings.get(ATTACH);
        secondReader = new SecondReader(settings.get(SPLIT));
        server = new DescriptorServer();
        try {
            board = new Board(server);
        } catch (RuntimeException e) {
            server.close();
            throw e;
        }
        peerBoards = new PeerBoards(settings.get(Settings.STARTUP));
        barrier = new HostBarrier();
        writers = new Writers(barrier, settings.get(Settings.LIVENESS));
        help = server.offerConnection(helpers::serve);
    }

    @Override
    protected Registration registerMemory(LocalMemory memory) {
        LocalRegion region = new LocalRegion(this, memory);
        locals.add(region);
        return region;
    }

    @Override
    protected Import importMemory(RemoteMemory memory, WireReader in) {
        PeerRegion region = new PeerRegion(this, memory, in);
        imports.add(region);
        return region;
    }

    @Override
    protected AbstractQueuePair newQueuePair(QueuePairOptions options) {
        return new ShmQueuePair(this, options);
    }

    @Override
    protected void release() {
        new Cleanup()
                .run(server::close)
                .run(helpers::close)
                .run(secondReader::close)
                .run(writers::close)
                .run(peerBoards::close)
                .run(board::close)
                .run(barrier::close)
                .finish();
    }
}
