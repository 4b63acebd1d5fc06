package dev.gda.job.fabric;

import dev.gda.api.Device;
import dev.gda.api.Region;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.wire.WireWriter;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** One piece of local memory, registered with the devices of a fabric. Thread-safe. */
public final class LocalRegions implements AutoCloseable {
    private final @Nullable Region[] regions;
    private final int[] keys;

    LocalRegions(List<Device> devices, Function<Device, @Nullable Region> register) {
        regions = new Region[devices.size()];
        keys = new int[devices.size()];
        try {
            for (int device = 0; device < regions.length; device++) {
                Region region = register.apply(devices.get(device));
                regions[device] = region;
                keys[device] = region == null ? 0 : region.key();
            }
        } catch (RuntimeException e) {
            close();
            throw e;
        }
    }

    /** Returns the local key for posts on this rail. */
    public int key(Rail rail) {
        return keys[rail.device()];
    }

    @Nullable
    Region on(Rail rail) {
        return regions[rail.device()];
    }

    @Override
    public void close() {
        Cleanup cleanup = new Cleanup();
        for (Region region : regions) {
            if (region != null) {
                cleanup.run(region::close);
            }
        }
        cleanup.finish();
    }

    /** Returns what a peer makes its {@link PeerRegions} from. */
    public byte[] descriptor() {
        WireWriter out = new WireWriter();
        for (Region region : regions) {
            out.putBytes(region == null ? new byte[0] : region.descriptor());
        }
        return out.toBytes();
    }
}
