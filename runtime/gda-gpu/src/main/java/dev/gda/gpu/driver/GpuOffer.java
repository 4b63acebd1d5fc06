package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.DescriptorServer;
import dev.gda.api.os.Libc;
import dev.gda.api.os.Pipe;
import dev.gda.api.os.Poll;
import dev.gda.api.os.Threads;
import dev.gda.api.os.Ticket;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The owner's side of {@link GpuHandles}. Freeing memory whose IPC handle is open elsewhere is undefined, so each
 * importer holds a lease: the writing end of a pipe, which hangs up when the last has let go or died. Thread-safe.
 */
final class GpuOffer {
    // The class's lock guards these.
    private static @Nullable DescriptorServer server;
    private static int tickets;

    final GpuHandles handles;
    private final ResourceStack offered = new ResourceStack();
    private volatile @Nullable Thread keeper;

    GpuOffer(DriverContext owner, long address, long size, Allocations allocations) {
        DriverContext.Extent extent = owner.extentOf(address);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment ipc = arena.allocate(Constant.IPC_HANDLE_BYTES.cuda, Long.BYTES);
            boolean hasIpc =
                    extent.bytes() > 0 && owner.status(DriverCall.IPC_EXPORT, ipc.address(), extent.start()) == 0;
            this.handles = new GpuHandles(
                    address - extent.start(),
                    !allocations.contains(address),
                    hasIpc ? ipc.toArray(JAVA_BYTE) : new byte[0],
                    hasIpc
                            ? List.of(
                                    new GpuHandles.Part(extent.bytes(), offerLease(address, allocations), new byte[0]))
                            : offerVirtual(owner, address, size));
        } catch (RuntimeException e) {
            throw offered.closeAfter(e);
        }
    }

    /** Does not wait: this library's memory stays allocated until the importers have let go. */
    void close() {
        offered.close();
    }

    /** After {@link #close}: returns whether an importer has yet to let go. */
    boolean isLeased() {
        Thread waiting = keeper;
        return waiting != null && waiting.isAlive();
    }

    private Ticket offerLease(long address, Allocations allocations) {
        Pipe pipe = Pipe.open();
        Runnable release = allocations.hold(address);
        offered.add(() -> {
            Libc.call("close", pipe.writer());
            List<Integer> reader = List.of(pipe.reader());
            Runnable releaseOnHangUp = () -> {
                while (Poll.readable(reader, Poll.FOR_EVER).isEmpty()) {
                    Thread.onSpinWait(); // a signal ended the poll
                }
                Libc.call("close", pipe.reader());
                release.run();
            };
            if (Poll.readable(reader, 0).isEmpty()) {
                keeper = Threads.startDaemon("gda-gpu-lease", releaseOnHangUp);
            } else {
                releaseOnHangUp.run();
            }
        });
        return offer(pipe.writer());
    }

    /** The driver counts the references to virtual memory itself. */
    private List<GpuHandles.Part> offerVirtual(DriverContext owner, long address, long size) {
        List<GpuHandles.Part> parts = new ArrayList<>();
        for (long at = address; at < address + size; ) {
            DriverContext.Extent extent = owner.extentOf(at);
            GpuHandles.Part part =
                    extent.bytes() == 0 ? null : VirtualMemory.export(owner, extent, this::offerAndClose);
            if (part == null) {
                return List.of();
            }
            parts.add(part);
            at = extent.start() + extent.bytes();
        }
        return parts;
    }

    private Ticket offerAndClose(int descriptor) {
        offered.add(() -> Libc.call("close", descriptor));
        return offer(descriptor);
    }

    private Ticket offer(int descriptor) {
        return offered.add(addTicket(descriptor), GpuOffer::removeTicket);
    }

    private static synchronized Ticket addTicket(int descriptor) {
        server = server == null ? new DescriptorServer() : server;
        tickets++;
        return server.offer(descriptor);
    }

    private static synchronized void removeTicket(Ticket ticket) {
        Objects.requireNonNull(server).withdraw(ticket);
        if (--tickets == 0) {
            server.close();
            server = null;
        }
    }
}
