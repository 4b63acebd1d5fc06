package dev.gda.server.gpu;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Arenas;

/** Has a NIC read a byte of its own host's GPU, which pushes its earlier writes home. One thread at a time. */
final class LoopBackRead implements AutoCloseable {
    private static final QueuePairOptions OPTIONS =
            QueuePairOptions.DEFAULT.withDepth(8).withReceiveDepth(1).withPeer("this device itself");

    private final ResourceStack resources = new ResourceStack();
    private final Region sink;
    private final RemoteRegion source;
    private final QueuePair queuePair;

    /** Takes over a readable region of the GPU. */
    LoopBackRead(Device device, Region onGpu) {
        try {
            source = resources.add(
                    device.importRegion(resources.add(onGpu, Region::close).descriptor()), RemoteRegion::close);
            sink = resources.add(device.register(Arenas.allocate(Long.BYTES, Long.BYTES), Access.NONE), Region::close);
            queuePair = resources.add(device.createQueuePair(OPTIONS), QueuePair::close);
            QueuePair target = resources.add(device.createQueuePair(OPTIONS), QueuePair::close);
            queuePair.connect(target.endpoint());
            target.connect(queuePair.endpoint());
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
    }

    void run() {
        queuePair.get(sink.address(), sink.key(), source.address(), source.key(), 1, Post.DEFAULT);
        queuePair.quiet();
    }

    @Override
    public void close() {
        resources.close();
    }
}
