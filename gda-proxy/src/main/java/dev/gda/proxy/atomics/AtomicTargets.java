package dev.gda.proxy.atomics;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RegionTable;
import dev.gda.api.base.RemoteMemory;
import java.security.SecureRandom;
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

    private final SecureRandom random = new SecureRandom();

    public AtomicTargets(IntFunction<@Nullable LocalMemory> byLocalKey) {
        this.byLocalKey = byLocalKey;
    }

    /** Returns the region's token. */
    public long add(LocalMemory memory) {
        long token = random.nextLong();
        if (memory.rights().contains(Access.ATOMIC)) {
            byToken.add(RegionTable.LOCAL, token, memory);
        }
        return token;
    }
}
