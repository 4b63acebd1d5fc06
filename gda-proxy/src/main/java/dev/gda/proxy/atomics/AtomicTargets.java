package dev.gda.proxy.atomics;

import dev.gda.api.Access;
import dev.gda.api.GpuMemory;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.spi.GpuSharing;
import java.security.SecureRandom;
import java.util.ServiceLoader;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * The regions that emulated atomics can touch. An rkey may mean something only to its importer, so messages name a
 * region by a random token from its descriptor. Thread-safe.
 */
public final class AtomicTargets {
    /** A peer's region. */
    public record Remote(long token, RemoteMemory memory) {}

    /** This device's regions that have the atomic right, by token. */
    public final RegionTable<LocalMemory> byToken = new RegionTable<>();

    /** The regions that this device has imported, by owner and rkey. */
    public final RegionTable<Remote> imports = new RegionTable<>();

    /** Finds a region of this device by its lkey. */
    final IntFunction<@Nullable LocalMemory> byLocalKey;

    /** The GPU's driver changes the words of GPU memory among {@link #byToken}. */
    final RegionTable<GpuSharing.Shared> onGpu = new RegionTable<>();

    private final SecureRandom random = new SecureRandom();

    public AtomicTargets(IntFunction<@Nullable LocalMemory> byLocalKey) {
        this.byLocalKey = byLocalKey;
    }

    /** Returns the region's token. */
    public long add(LocalMemory memory, boolean emulates) {
        long token = random.nextLong();
        if (memory.rights().contains(Access.ATOMIC)) {
            GpuMemory gpu = emulates ? memory.gpu() : null;
            if (gpu != null) {
                ServiceLoader.load(GpuSharing.class, AtomicTargets.class.getClassLoader())
                        .findFirst()
                        .filter(driver -> driver.serves(gpu.kind()))
                        .ifPresent(driver -> onGpu.add(RegionTable.LOCAL, token, driver.open(gpu)));
            }
            byToken.add(RegionTable.LOCAL, token, memory);
        }
        return token;
    }

    /** Once this returns, no atomic touches GPU memory with this token. Host memory refuses them by itself. */
    public void remove(long token, LocalMemory memory) {
        byToken.remove(RegionTable.LOCAL, token, memory);
        GpuSharing.Shared words = onGpu.find(token);
        if (words != null) {
            onGpu.remove(RegionTable.LOCAL, token, words);
            words.close();
        }
    }
}
