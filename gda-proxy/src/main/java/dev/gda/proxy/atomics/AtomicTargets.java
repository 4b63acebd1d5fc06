package dev.gda.proxy.atomics;

import dev.gda.api.Access;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.MappedFiles;
import java.lang.foreign.MemorySegment;
import java.security.SecureRandom;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The regions that emulated atomics can touch. A remote key may mean something only to its importer, so messages
 * name a region by a random token from its descriptor. Thread-safe.
 */
public final class AtomicTargets {
    /** A region of this device. {@code words} is null for GPU memory. */
    public record Local(
            long token, LocalMemory memory, @Nullable MemorySegment words) {
        /** Returns the memory in which the CPU can write a word at {@code address}, or null. */
        @Nullable
        MemorySegment writableAt(long address) {
            MemorySegment owned = memory.segment();
            return owned != null
                            && owned.scope().isAlive()
                            && memory.writable()
                            && holdsWord(memory.address(), memory.size(), address)
                            && words != null
                            && (!memory.mayShrink() || MappedFiles.reaches(words, address - memory.address()))
                    ? words
                    : null;
        }

        /** Call it after an access, for a mapped file that shrank during that. */
        void raiseFault() {
            if (memory.mayShrink()) {
                MappedFiles.raiseFault();
            }
        }
    }

    /** A peer's region. */
    public record Remote(long token, RemoteMemory memory) {
        boolean allowsAtomicAt(long address) {
            return memory.rights().contains(Access.ATOMIC) && holdsWord(memory.address(), memory.size(), address);
        }
    }

    private static final class Peer {
        final KeyTable<Remote> regions = new KeyTable<>();
        int holders;
    }

    final KeyTable<Local> byToken = new KeyTable<>();
    public final KeyTable<Local> byLocalKey = new KeyTable<>();
    private final Map<Long, Peer> byOwner = new HashMap<>();
    private final SecureRandom random = new SecureRandom();

    public Local add(LocalMemory memory, int key, Thread user) {
        MemorySegment segment = memory.segment();
        Local local = new Local(random.nextLong(), memory, segment == null ? null : Arenas.accessibleBy(user, segment));
        byLocalKey.add(key, local);
        if (memory.rights().contains(Access.ATOMIC)) {
            byToken.add(local.token(), local);
        }
        return local;
    }

    public void remove(Local local) {
        byLocalKey.remove(local);
        byToken.remove(local);
    }

    /** Returns the regions imported from one device, by remote key. The table lasts until each holder lets go. */
    public synchronized KeyTable<Remote> hold(long owner) {
        Peer peer = byOwner.computeIfAbsent(owner, _ -> new Peer());
        peer.holders++;
        return peer.regions;
    }

    public synchronized void release(long owner) {
        byOwner.computeIfPresent(owner, (_, peer) -> --peer.holders == 0 ? null : peer);
    }

    public synchronized int peers() {
        return byOwner.size();
    }

    private static boolean holdsWord(long start, long size, long address) {
        return address >= start && address - start <= size - Long.BYTES;
    }
}
