package dev.gda.gpu.fabric;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GpuMemory;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.Driver;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.DriverContext;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.function.Function;

/** Readies GPU memory for a NIC's registration. */
final class DmaBuf {
    private DmaBuf() {}

    /** Gives {@code register} the memory with a dma-buf where the driver exports one; else it is peer memory. */
    static <T> T with(DriverContext context, GpuMemory memory, Function<GpuMemory, T> register) {
        Driver driver = context.driver;
        if (driver.has(DriverCall.SET_POINTER_ATTRIBUTE)) {
            // Without it a copy could return before a NIC sees its bytes. Memory that refuses it does not need it.
            try (Arena arena = Arena.ofConfined()) {
                long on = arena.allocateFrom(JAVA_INT, 1).address();
                context.status(
                        DriverCall.SET_POINTER_ATTRIBUTE, on, driver.value(Constant.POINTER_SYNC), memory.address());
            }
        }
        GpuMemory exported = export(context, memory);
        if (exported.dmaBuf() == GpuMemory.NO_DMA_BUF) {
            return register.apply(memory);
        }
        try {
            return register.apply(exported);
        } finally {
            Libc.call("close", exported.dmaBuf()); // a registration has its own reference
        }
    }

    /** CUDA's starts at the page that is asked for. ROCr's is a whole block, which may hold other allocations too.
     * The caller closes the descriptor, if the result has one. */
    static GpuMemory export(DriverContext context, GpuMemory memory) {
        Driver driver = context.driver;
        long page = Mapping.pageSize();
        long start = memory.address() & -page;
        long bytes = ((memory.address() + memory.size() + page - 1) & -page) - start;
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment descriptor = arena.allocate(JAVA_INT);
            MemorySegment offset = arena.allocateFrom(JAVA_LONG, memory.address() - start);
            int status = -1;
            if (driver.has(DriverCall.DMA_BUF)) {
                int kind = driver.value(Constant.DMA_BUF_HANDLE);
                status = context.status(DriverCall.DMA_BUF, descriptor.address(), start, bytes, kind, 0);
            } else if (driver.has(DriverCall.DMA_BUF_AND_OFFSET)) {
                status = driver.status(
                        DriverCall.DMA_BUF_AND_OFFSET,
                        memory.address(),
                        memory.size(),
                        descriptor.address(),
                        offset.address());
            }
            return status != 0
                    ? memory
                    : new GpuMemory(
                            memory.kind(),
                            memory.address(),
                            memory.size(),
                            descriptor.get(JAVA_INT, 0),
                            offset.get(JAVA_LONG, 0));
        }
    }
}
