package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Linking;
import dev.gda.api.os.Ticket;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The GPU memory of other ranks that a context has attached. An IPC handle opens once, so they are counted. Thread-safe. */
final class GpuImports {
    private static final class Opened {
        final ResourceStack leases = new ResourceStack();
        long base;
        int users;
    }

    private final DriverContext context;
    private final Streams streams;
    private final Map<String, Opened> byHandle = new HashMap<>();

    /** The closes that have been put off, of memory which another library frees. */
    private final Set<Runnable> awaited = ConcurrentHashMap.newKeySet();

    GpuImports(DriverContext context, Streams streams) {
        this.streams = streams;
        this.context = context;
    }

    /** Throws a plain {@link GdaException} if the driver refuses. */
    Attachment attach(GpuExport memory) {
        boolean otherGpu = !memory.pciAddress.equals(context.pciAddress);
        boolean canMap = memory.canBeMappedIn(context);
        GpuHandles handles = memory.handles;
        if (memory.size == 0 || (memory.isOfThisProcess() && !(otherGpu && canMap && handles.isVirtual()))) {
            if (otherGpu && canMap) {
                int status = context.status(DriverCall.ENABLE_PEER, memory.context, 0);
                context.driver.check(
                        DriverCall.ENABLE_PEER, status == context.driver.value(Constant.PEER_ENABLED) ? 0 : status);
            }
            return new Attachment(memory.address, () -> {});
        }
        if (!canMap) {
            throw new GdaException(
                    "GPU " + context.pciAddress + " has no peer access to GPU " + memory.pciAddress + ".");
        }
        if (handles.parts().isEmpty()) {
            throw new GdaException(
                    "The driver gives this memory no handle for other processes. Use memory from"
                            + " Gpu.allocate or cudaMalloc, or from cuMemCreate with the handle type POSIX_FILE_DESCRIPTOR or FABRIC.");
        }
        ResourceStack undo = new ResourceStack();
        try {
            long base = handles.isVirtual() ? VirtualMemory.map(context, handles.parts(), undo) : open(handles, undo);
            return new Attachment(base + handles.offset(), () -> closeLater(undo, handles));
        } catch (GdaException e) {
            streams.defer(undo::close);
            throw e.getClass() != GdaException.class
                    ? e
                    : new GdaException(
                            "Cannot open memory of GPU " + memory.pciAddress + ": " + e.getMessage()
                                    + ". Device cgroups cause that: let each rank see all GPUs of its host, as Slurm's"
                                    + " --gpus-per-node does and --gpus-per-task does not.",
                            e);
        }
    }

    /** Closes what an owner may be about to free, even if that waits for this process's kernels. */
    void finishClosing() {
        awaited.forEach(Runnable::run);
    }

    private void closeLater(ResourceStack undo, GpuHandles handles) {
        Runnable close = new Runnable() {
            @Override
            public void run() {
                awaited.remove(this);
                undo.close();
            }
        };
        if (handles.isCallers() && !handles.isVirtual()) {
            awaited.add(close);
        }
        streams.defer(close);
    }

    private long open(GpuHandles handles, ResourceStack undo) {
        String name = HexFormat.of().formatHex(handles.ipc());
        Ticket.Grant lease = handles.parts().getFirst().redeem();
        Driver driver = context.driver;
        synchronized (this) {
            Opened opened = byHandle.computeIfAbsent(name, _ -> new Opened());
            opened.leases.add(lease::close);
            opened.users++;
            undo.add(() -> release(name, opened));
            if (opened.base == 0) {
                opened.base = driver.result(
                        DriverCall.IPC_OPEN,
                        out -> context.within(() -> openHandle(
                                driver.function(DriverCall.IPC_OPEN),
                                out,
                                handles.ipc(),
                                driver.value(Constant.IPC_ENABLE_PEER))));
            }
            return opened.base;
        }
    }

    private synchronized void release(String name, Opened opened) {
        if (--opened.users == 0) {
            byHandle.remove(name);
            if (opened.base != 0) {
                context.status(DriverCall.IPC_CLOSE, opened.base);
            }
            opened.leases.close();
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
