package dev.gda.gpu.fabric;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.gda.api.GpuMemory;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Mapping;
import dev.gda.gpu.driver.Constant;
import dev.gda.gpu.driver.Driver;
import dev.gda.gpu.driver.DriverCall;
import dev.gda.gpu.driver.DriverContext;
import java.lang.foreign.Arena;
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
        long page = Mapping.pageSize();
        long start = memory.address() & -page;
        long bytes = ((memory.address() + memory.size() + page - 1) & -page) - start;
        int kind = driver.value(Constant.DMA_BUF_HANDLE);
        int descriptor = driver.has(DriverCall.DMA_BUF)
                ? (int) Driver.resultOr(
                        GpuMemory.NO_DMA_BUF, out -> context.status(DriverCall.DMA_BUF, out, start, bytes, kind, 0))
                : GpuMemory.NO_DMA_BUF;
        if (descriptor == GpuMemory.NO_DMA_BUF) {
            return register.apply(memory);
        }
        try {
            return register.apply(new GpuMemory(
                    memory.kind(), memory.address(), memory.size(), descriptor, memory.address() - start));
        } finally {
            Libc.call("close", descriptor); // a registration has its own reference
        }
    }
}
