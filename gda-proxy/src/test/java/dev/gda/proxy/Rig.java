package dev.gda.proxy;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BooleanSupplier;

/** Two proxies, with a region on each. */
final class Rig implements AutoCloseable {
    static final int BYTES = 1 << 16;
    static final Settings SETTINGS =
            Settings.builder().timeout(Duration.ofSeconds(60)).build();
    private static final VarHandle WORD = JAVA_LONG.varHandle();

    /** The two ends of a connection. */
    record Ends(QueuePair near, QueuePair far) {}

    final ProxyDevice near;
    final ProxyDevice far;
    final Region source;
    final Region target;
    final RemoteRegion remote;
    final long address;
    final int key;
    private final List<CommandRing> rings = new ArrayList<>();

    Rig(Device near, Device far, boolean emulate) {
        this.near = ProxyDevice.wrap(near, SETTINGS, emulate);
        this.far = ProxyDevice.wrap(far, SETTINGS, emulate);
        source = this.near.allocate(BYTES);
        target = this.far.allocate(BYTES);
        remote = this.near.importRegion(target.descriptor());
        address = remote.address();
        key = remote.key();
    }

    Rig(boolean emulate) {
        this(Nic.shm(), Nic.shm(), emulate);
    }

    Ends connect(QueuePairOptions options) {
        Ends ends = new Ends(near.createQueuePair(options), far.createQueuePair(options));
        ends.near.connect(ends.far.endpoint());
        ends.far.connect(ends.near.endpoint());
        return ends;
    }

    QueuePair connect() {
        return connect(QueuePairOptions.DEFAULT).near;
    }

    CommandRing attach(int slots, QueuePair... queuePairs) {
        rings.add(near.attach(Arrays.asList(queuePairs), slots, 4));
        return rings.getLast();
    }

    long word(long offset) {
        return acquire(target.segment(), offset);
    }

    boolean targetIsUntouched() {
        return target.segment().mismatch(MemorySegment.ofArray(new byte[BYTES])) < 0;
    }

    static long acquire(MemorySegment memory, long offset) {
        return (long) WORD.getAcquire(memory, offset);
    }

    static void eventually(BooleanSupplier condition) {
        Eventually.await("the proxy", condition);
    }

    @Override
    public void close() {
        rings.forEach(CommandRing::close);
        near.close();
        far.close();
    }
}
