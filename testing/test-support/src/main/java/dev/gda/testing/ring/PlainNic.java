package dev.gda.testing.ring;

import dev.gda.api.Capabilities;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.RingBackEnd;
import dev.gda.ring.RingDevice;
import dev.gda.ring.RingFormat;
import dev.gda.ring.RingQueuePair;
import dev.gda.ring.RingSizes;
import dev.gda.ring.Rings;
import java.time.Duration;
import java.util.concurrent.atomic.AtomicInteger;

/** A back end with one set of {@link PlainRings}, which hands out keys and does nothing else. */
public final class PlainNic implements RingBackEnd {
    private final Capabilities capabilities;
    private final Rings rings;
    private final AtomicInteger keys = new AtomicInteger(0x5000);

    private PlainNic(Capabilities capabilities, Rings rings) {
        this.capabilities = capabilities;
        this.rings = rings;
    }

    /** Returns a device that splits no transfer whose length the formats can hold. */
    public static RingDevice device(RingFormat format, Rings rings, int inlineLimit) {
        Capabilities capabilities = Capabilities.of(inlineLimit, 0xffffffffL, Capabilities.Atomics.DEVICE);
        Settings settings = Settings.builder().timeout(Duration.ofSeconds(60)).build();
        return new RingDevice(
                format.family(), "plain", capabilities, settings, format, new PlainNic(capabilities, rings));
    }

    /** Returns a connected queue pair, even on rings too small for a queue full of the largest requests. */
    public static RingQueuePair connected(RingFormat format, Rings rings, int inlineLimit, QueuePairOptions options) {
        return connected(format, device(format, rings, inlineLimit), rings, options);
    }

    /** As the other forms, on a {@link #device} of the caller's. */
    public static RingQueuePair connected(RingFormat format, RingDevice device, Rings rings, QueuePairOptions options) {
        RingQueuePair queuePair = format.newQueuePair(device, rings, options);
        queuePair.postReceives();
        queuePair.connect(queuePair.endpoint());
        return queuePair;
    }

    /** As the other form, with the family's inline limit. */
    public static RingQueuePair connected(RingFormat format, Rings rings, int depth) {
        return connected(format, rings, format.inlineLimit(), QueuePairOptions.DEFAULT.withDepth(depth));
    }

    @Override
    public Capabilities capabilities() {
        return capabilities;
    }

    @Override
    public Registration register(LocalMemory memory) {
        return new Key(keys.incrementAndGet());
    }

    @Override
    public Rings createRings(RingSizes sizes) {
        return rings;
    }

    @Override
    public void close() {}

    private record Key(int key) implements Registration {
        @Override
        public void describe(WireWriter out) {
            out.putInt(key);
        }

        @Override
        public void release() {}
    }
}
