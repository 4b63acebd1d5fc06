package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Ticket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Shares memory from CUDA's virtual memory calls, such as PyTorch's expandable segments. It has no IPC handle. */
final class VirtualMemory {
    private VirtualMemory() {}

    /** Returns a descriptor for the handle that is mapped at an address, or -1. */
    static int export(DriverContext owner, long address) {
        long handle = owner.driver.has(DriverCall.VIRTUAL_RETAIN)
                ? Driver.resultOr(0, out -> owner.status(DriverCall.VIRTUAL_RETAIN, out, address))
                : 0;
        if (handle == 0) {
            return -1;
        }
        int kind = owner.driver.value(Constant.AS_DESCRIPTOR);
        int descriptor =
                (int) Driver.resultOr(-1, out -> owner.status(DriverCall.VIRTUAL_EXPORT, out, handle, kind, 0));
        owner.status(DriverCall.VIRTUAL_RELEASE, handle);
        return descriptor;
    }

    /** Maps the parts one after the other, and returns where. Undoing that may wait for kernels. */
    static long map(DriverContext user, List<GpuHandles.Part> parts, ResourceStack undo) {
        Driver driver = user.driver;
        long bytes = parts.stream().mapToLong(GpuHandles.Part::bytes).sum();
        long start = user.result(DriverCall.VIRTUAL_RESERVE, bytes, 0, 0, 0);
        undo.add(() -> user.status(DriverCall.VIRTUAL_FREE, start, bytes));
        long next = start;
        for (GpuHandles.Part part : parts) {
            long at = next;
            try (Ticket.Grant grant = part.redeem()) {
                long handle = user.result(
                        DriverCall.VIRTUAL_IMPORT,
                        grant.descriptors().getFirst(),
                        driver.value(Constant.AS_DESCRIPTOR));
                undo.add(() -> user.status(DriverCall.VIRTUAL_RELEASE, handle));
                user.call(DriverCall.VIRTUAL_MAP, at, part.bytes(), 0, handle, 0);
                undo.add(() -> user.status(DriverCall.VIRTUAL_UNMAP, at, part.bytes()));
            }
            next += part.bytes();
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment access = arena.allocateFrom(
                    JAVA_INT, driver.value(Constant.ON_DEVICE), user.device, driver.value(Constant.READ_WRITE));
            user.call(DriverCall.VIRTUAL_ALLOW, start, bytes, access.address(), 1);
        }
        return start;
    }
}
