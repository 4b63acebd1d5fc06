package dev.gda.bench.nic;

import static dev.gda.ring.Fields.BE32;
import static dev.gda.ring.Fields.LE32;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.bnxt.BnxtProvider;
import dev.gda.ionic.IonicProvider;
import dev.gda.mlx5.Mlx5Provider;
import dev.gda.mux.Providers;
import dev.gda.ring.Cursor;
import dev.gda.ring.RingProvider;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;

/** A provider's queue pair on rings in plain memory, with the little of a NIC that it takes to keep posting. */
final class PlainQueue implements AutoCloseable {
    static final int NUMBER = 0x123;

    private static final int PUTS_ELSEWHERE = 30_000;

    private final Family family;
    private final Device device;
    private final PlainRings rings;
    private final QueuePair queuePair;
    private final Cursor cursor;

    private PlainQueue(String family, Device device, PlainRings rings) {
        this.family = Family.valueOf(family.toUpperCase(Locale.ROOT));
        this.device = device;
        this.rings = rings;
        queuePair = device.createQueuePair();
        queuePair.connect(queuePair.endpoint());
        cursor = new Cursor(rings.sendCompletions);
    }

    /**
     * Opens a queue pair of the default depth.
     *
     * @param origin {@code alone}: no other provider is loaded. {@code mux}: the mux has loaded every provider, has opened
     *     shm and the simulated NICs, and opens this one. {@code busy}: as that, after those have made so many puts that
     *     the JIT has compiled the shared code for them
     */
    static PlainQueue open(String family, String origin) {
        PlainRings rings = PlainRings.of(family, NUMBER);
        RingProvider provider = switch (family) {
            case "mlx5" -> new Mlx5Provider();
            case "bnxt" -> new BnxtProvider();
            default -> new IonicProvider();
        };
        if (origin.equals("alone")) {
            return new PlainQueue(
                    family,
                    PlainNic.device(provider.format(), rings, provider.format().inlineLimit()),
                    rings);
        }
        Providers loaded = Providers.load();
        for (String other : List.of("shm", "sim-mlx5", "sim-bnxt", "sim-ionic")) {
            use(loaded, other, origin.equals("busy") ? PUTS_ELSEWHERE : 1);
        }
        PlainSource source = new PlainSource(family);
        List<Provider> all = new ArrayList<>(loaded.all());
        all.add(provider.over(source));
        Device device = Providers.of(all).open(named(source.name()));
        source.useNext(rings);
        return new PlainQueue(family, device, rings);
    }

    QueuePair queuePair() {
        return queuePair;
    }

    PlainRings rings() {
        return rings;
    }

    /** Writes the completion of the last request, and waits for it. */
    void finish() {
        int requests = (int) queuePair.mark(Post.DEFAULT);
        MemorySegment entries = rings.sendCompletions.entries();
        long at = cursor.offset();
        switch (family) {
            case MLX5 -> {
                entries.set(BE32, at + 56, NUMBER);
                entries.set(BE32, at + 60, (requests - 1) << 16 | cursor.lap());
            }
            case BNXT -> {
                entries.set(LE32, at + 8, requests & 0xffff);
                entries.set(LE32, at + 24, 1 - cursor.lap());
            }
            case IONIC -> {
                entries.set(BE32, at + 4, requests & 0xffffff);
                entries.set(BE32, at + 28, NUMBER << 8 | 2 << 5 | (1 - cursor.lap()));
            }
        }
        cursor.advance();
        queuePair.quiet();
    }

    @Override
    public void close() {
        device.close();
    }

    private static void use(Providers providers, String name, int puts) {
        try (Device device = providers.open(named(name))) {
            QueuePair origin = device.createQueuePair();
            QueuePair target = device.createQueuePair();
            origin.connect(target.endpoint());
            target.connect(origin.endpoint());
            Region region = device.allocate(Long.BYTES);
            int key = device.importRegion(region.descriptor()).key();
            for (int i = 0; i < puts; i++) {
                origin.putLong(i, region.address(), key, i % 2 == 0 ? Post.DEFAULT : Post.DEFER_DOORBELL);
            }
            origin.quiet();
        }
    }

    private static Settings named(String provider) {
        return Settings.builder().provider(provider).build();
    }
}
