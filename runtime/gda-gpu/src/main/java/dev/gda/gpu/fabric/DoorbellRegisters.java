package dev.gda.gpu.fabric;

import static dev.gda.gpu.layout.Headers.TYPES;

import dev.gda.gpu.GpuBuffer;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.Map;

/** The {@code gda::Register}s of this process's kernels: one lock for each doorbell register, however many rings have it. */
final class DoorbellRegisters {
    private static final class Shared {
        final GpuBuffer lock;
        int rings;

        Shared(GpuBuffer lock) {
            this.lock = lock;
        }
    }

    /** Only one GPU's stores can merge, and another could not reach the lock. */
    private record Key(long register, long context) {}

    private static final Map<Key, Shared> BY_ADDRESS = new HashMap<>();

    private DoorbellRegisters() {}

    /** Returns where kernels find the lock, which lasts as long as the user. */
    static synchronized long lockOf(long address, GpuResources user) {
        Key register = new Key(address, user.gpu.handle());
        Shared shared = BY_ADDRESS.computeIfAbsent(register, _ -> {
            try (GpuBuffer lock = user.gpu.allocate(TYPES.layout("Register").byteSize())) {
                return new Shared(lock.retain());
            }
        });
        user.add(() -> release(register, shared));
        if (++shared.rings == 2) {
            shared.lock.copyFrom(MemorySegment.ofArray(new long[] {1}));
        }
        return shared.lock.address();
    }

    private static synchronized void release(Key register, Shared shared) {
        if (--shared.rings == 0) {
            BY_ADDRESS.remove(register);
            shared.lock.close();
        }
    }
}
