package dev.gda.sim.nic;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.os.Arenas;
import dev.gda.api.spi.GpuCopier;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;

/** Registered host memory, as the NIC's thread reaches it. */
final class HostWindow implements GpuCopier.Window {
    private final MemorySegment.Scope scope;
    private final MemorySegment memory;

    /**
     * A shared arena's own segment throws if the owner frees it too early. A confined one is closed to the NIC's
     * thread, so that is reached by its address, as hardware would.
     */
    HostWindow(MemorySegment segment) {
        scope = segment.scope();
        memory = Arenas.isConfined(segment) ? Arenas.view(segment, Arena.global()) : segment;
    }

    @Override
    public void read(long offset, MemorySegment into) {
        copy(memory, offset, into, 0, into.byteSize());
    }

    @Override
    public void write(long offset, MemorySegment from) {
        copy(from, 0, memory, offset, from.byteSize());
    }

    private void copy(MemorySegment from, long fromOffset, MemorySegment to, long toOffset, long bytes) {
        if (!scope.isAlive()) {
            throw new IllegalStateException("it was freed while still registered");
        }
        // Accesses take effect in the order in which the NIC makes them: whoever sees a flag also sees its data.
        VarHandle.fullFence();
        if (bytes == Long.BYTES) {
            to.set(JAVA_LONG_UNALIGNED, toOffset, from.get(JAVA_LONG_UNALIGNED, fromOffset)); // whole, if aligned
        } else {
            MemorySegment.copy(from, fromOffset, to, toOffset, bytes);
        }
    }
}
