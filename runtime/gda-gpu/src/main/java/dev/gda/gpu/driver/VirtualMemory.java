package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Ticket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/** Shares memory from the virtual memory calls, such as PyTorch's expandable segments. It has no IPC handle. */
final class VirtualMemory {
    /** Before ROCm 7.1 an import takes the address of the descriptor. */
    private static final int HIP_TAKES_DESCRIPTORS = 7_01_00000;

    private VirtualMemory() {}

    /**
     * Exports the handle of a mapping: as a descriptor, which {@code offer} takes over, or else as a fabric
     * handle, which is all that memory for multi-node NVLink may have. Returns null if it has neither.
     */
    static GpuHandles.@Nullable Part export(
            DriverContext owner, DriverContext.Extent mapping, IntFunction<Ticket> offer) {
        Driver driver = owner.driver;
        long bytes = mapping.bytes();
        // ROCr knows a mapping only by its start.
        long handle = driver.has(DriverCall.VIRTUAL_RETAIN)
                ? Driver.resultOr(0, out -> owner.status(DriverCall.VIRTUAL_RETAIN, out, mapping.start()))
                : 0;
        if (handle == 0) {
            return null;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment out = arena.allocate(Constant.FABRIC_HANDLE_BYTES.cuda, Long.BYTES);
            // ROCr's call takes its flags where CUDA's takes the kind.
            int kind = driver.isHip() ? 0 : Constant.AS_DESCRIPTOR.cuda;
            if (owner.status(DriverCall.VIRTUAL_EXPORT, out.address(), handle, kind, 0) == 0) {
                return new GpuHandles.Part(bytes, offer.apply(out.get(JAVA_INT, 0)), new byte[0]);
            }
            return !driver.isHip()
                            && owner.status(
                                            DriverCall.VIRTUAL_EXPORT,
                                            out.address(),
                                            handle,
                                            Constant.AS_FABRIC.cuda,
                                            0)
                                    == 0
                    ? new GpuHandles.Part(bytes, null, out.toArray(JAVA_BYTE))
                    : null;
        } finally {
            owner.status(DriverCall.VIRTUAL_UNRETAIN, handle);
        }
    }

    /** Maps the parts one after the other, and returns where. Undoing that may wait for kernels. */
    static long map(DriverContext user, List<GpuHandles.Part> parts, ResourceStack undo) {
        Driver driver = user.driver;
        long bytes = parts.stream().mapToLong(GpuHandles.Part::bytes).sum();
        long start = user.result(DriverCall.VIRTUAL_RESERVE, bytes, 0, 0, 0);
        undo.add(() -> user.status(DriverCall.VIRTUAL_FREE, start, bytes));
        // ROCr may use a descriptor as late as when access is allowed.
        try (Arena arena = Arena.ofConfined();
                ResourceStack grants = new ResourceStack()) {
            long next = start;
            for (GpuHandles.Part part : parts) {
                long at = next;
                long handle = importHandle(user, part, arena, grants);
                undo.add(() -> user.status(DriverCall.VIRTUAL_RELEASE, handle));
                user.call(DriverCall.VIRTUAL_MAP, at, part.bytes(), 0, handle, 0);
                undo.add(() -> user.status(DriverCall.VIRTUAL_UNMAP, at, part.bytes()));
                next += part.bytes();
            }
            MemorySegment access = arena.allocateFrom(
                    JAVA_INT, driver.value(Constant.ON_DEVICE), user.device, driver.value(Constant.READ_WRITE));
            user.call(DriverCall.VIRTUAL_ALLOW, start, bytes, access.address(), 1);
        }
        return start;
    }

    private static long importHandle(DriverContext user, GpuHandles.Part part, Arena arena, ResourceStack grants) {
        Driver driver = user.driver;
        if (part.ticket() == null) {
            long fabric = arena.allocateFrom(JAVA_BYTE, part.fabric()).address();
            return user.result(DriverCall.VIRTUAL_IMPORT, fabric, driver.value(Constant.AS_FABRIC));
        }
        int descriptor =
                grants.add(part.redeem(), Ticket.Grant::close).descriptors().getFirst();
        boolean byAddress = driver.isHip() && user.result(DriverCall.VERSION) < HIP_TAKES_DESCRIPTORS;
        return user.result(
                DriverCall.VIRTUAL_IMPORT,
                byAddress ? arena.allocateFrom(JAVA_INT, descriptor).address() : descriptor,
                driver.value(Constant.AS_DESCRIPTOR));
    }
}
