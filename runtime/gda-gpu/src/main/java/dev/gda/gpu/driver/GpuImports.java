package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.os.Linking;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;

/** The GPU memory of other ranks that a context has attached. An IPC handle opens once, so they are counted. Thread-safe. */
final class GpuImports {
    private static final class Opened {
        final long base;
        int users;

        Opened(long base) {
            this.base = base;
        }
    }

    private final DriverContext context;
    private final Streams streams;
    private final Map<String, Opened> byHandle = new HashMap<>();

    GpuImports(DriverContext context, Streams streams) {
        this.streams = streams;
        this.context = context;
    }

    Attachment attach(GpuExport memory) {
        if (memory.isOfThisProcess() || memory.size == 0) {
            if (!memory.pciAddress.equals(context.pciAddress) && memory.canBeMappedIn(context)) {
                int status = context.status(DriverCall.ENABLE_PEER, memory.context, 0);
                context.driver.check(
                        DriverCall.ENABLE_PEER, status == context.driver.value(Constant.PEER_ENABLED) ? 0 : status);
            }
            return new Attachment(memory.address, () -> {});
        }
        String name = HexFormat.of().formatHex(memory.ipcHandle);
        synchronized (this) {
            Opened opened = byHandle.computeIfAbsent(name, _ -> new Opened(open(memory)));
            opened.users++;
            return new Attachment(opened.base + memory.offset, () -> streams.defer(() -> release(name, opened)));
        }
    }

    private long open(GpuExport memory) {
        if (memory.ipcHandle.length == 0) {
            throw new GdaException(
                    "Another process cannot reach this GPU memory: the driver gives it no IPC handle. Use"
                            + " memory from Gpu.allocate or cudaMalloc, not managed, pooled or virtual memory.");
        }
        Driver driver = context.driver;
        return driver.result(
                DriverCall.IPC_OPEN,
                out -> context.within(() -> openHandle(
                        driver.function(DriverCall.IPC_OPEN),
                        out,
                        memory.ipcHandle,
                        driver.value(Constant.IPC_ENABLE_PEER))));
    }

    private synchronized void release(String name, Opened opened) {
        if (--opened.users == 0) {
            byHandle.remove(name);
            context.status(DriverCall.IPC_CLOSE, opened.base);
        }
    }

    private static int openHandle(MemorySegment function, long out, byte[] handle, long flags) {
        try (Arena arena = Arena.ofConfined()) {
            return (int) OpenHandle.DOWNCALL.invokeExact(function, out, arena.allocateFrom(JAVA_BYTE, handle), flags);
        } catch (RuntimeException | Error failure) {
            throw failure;
        } catch (Throwable impossible) {
            throw new AssertionError(impossible);
        }
    }

    /** The one function that takes a struct by value. Apart, so that it is linked only if it is needed. */
    private static final class OpenHandle {
        static final MethodHandle DOWNCALL = Linking.downcall(FunctionDescriptor.of(
                JAVA_INT,
                JAVA_LONG,
                MemoryLayout.structLayout(MemoryLayout.sequenceLayout(Constant.IPC_HANDLE_BYTES.cuda, JAVA_BYTE)),
                JAVA_LONG));
    }
}
