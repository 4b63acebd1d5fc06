package dev.gda.proxy;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.os.Arenas;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The regions that emulated atomics can touch, and that long transfers are checked against. A remote key may mean
 * something only to its importer, so messages name a region by a random token from its descriptor. Thread-safe.
 */
final class AtomicTargets {
    /** A region of this device. {@code words} is null for GPU memory. */
    record Local(long token, LocalMemory memory, @Nullable MemorySegment words) {
        /** Returns the memory in which the CPU can write a word at {@code address}, or null. */
        @Nullable
        MemorySegment writableAt(long address) {
            MemorySegment owned = memory.segment();
            return owned != null
                            && owned.scope().isAlive()
                            && memory.writable()
                            && holdsWord(memory.address(), memory.size(), address)
                    ? words
                    : null;
        }
    }

    /** A peer's region. */
    record Remote(long token, RemoteMemory memory) {
        boolean allowsAtomicAt(long address) {
            return memory.rights().contains(Access.ATOMIC) && holdsWord(memory.address(), memory.size(), address);
        }
    }

    final KeyTable<Local> byToken = new KeyTable<>();
    final KeyTable<Local> byLocalKey = new KeyTable<>();
    private final Map<Long, KeyTable<Remote>> byOwner = new ConcurrentHashMap<>();
    private final SecureRandom random = new SecureRandom();

    Local add(LocalMemory memory, int key, Thread user) {
        MemorySegment segment = memory.segment();
        Local local = new Local(random.nextLong(), memory, segment == null ? null : Arenas.accessibleBy(user, segment));
        byLocalKey.add(key, local);
        if (memory.rights().contains(Access.ATOMIC)) {
            byToken.add(local.token(), local);
        }
        return local;
    }

    void remove(Local local) {
        byLocalKey.remove(local);
        byToken.remove(local);
    }

    /** Returns the regions imported from one device, by remote key. */
    KeyTable<Remote> of(long owner) {
        return byOwner.computeIfAbsent(owner, _ -> new KeyTable<>());
    }

    /**
     * Finds a transfer that starts in its regions and runs off the end of one. The provider sees only its pieces, and
     * would carry out those before the end; any other fault fails the first.
     */
    @Nullable
    CommandError overrun(KeyTable<Remote> peer, long local, int localKey, long remote, int remoteKey, long bytes) {
        Local near = byLocalKey.find(localKey);
        if (near != null && overruns(near.memory().address(), near.memory().size(), local, bytes)) {
            return CommandError.LOCAL_ACCESS;
        }
        Remote far = peer.find(remoteKey);
        return far != null && overruns(far.memory().address(), far.memory().size(), remote, bytes)
                ? CommandError.REMOTE_ACCESS
                : null;
    }

    private static boolean overruns(long start, long size, long address, long bytes) {
        return address >= start && address - start < size && bytes > size - (address - start);
    }

    private static boolean holdsWord(long start, long size, long address) {
        return address >= start && address - start <= size - Long.BYTES;
    }
}
