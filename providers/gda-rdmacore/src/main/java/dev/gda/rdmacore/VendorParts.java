package dev.gda.rdmacore;

import dev.gda.api.GdaException;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;

/** The native objects behind one direct queue pair, and the views of their memory. */
public final class VendorParts {
    private static final int READ_WRITE = 3;
    private static final int PRIVATE_ANONYMOUS = 0x22;

    private final Arena views = Arena.ofShared();
    private final List<Runnable> undo = new ArrayList<>();

    private final RdmaContext context;

    VendorParts(RdmaContext context) {
        this.context = context;
    }

    /** Checks the status of a vendor's call that tells of, or sets up, something that exists. */
    public static void require(NativeLibrary.Result result, String action) {
        if (result.status() != 0) {
            throw new GdaException("Cannot " + action + ": " + Libc.describe(result.status())
                    + ". Check that the vendor's library matches the kernel's driver, or use the verbs provider.");
        }
    }

    /** Returns {@code object}, which is destroyed before all that were added earlier. */
    public long add(long object, LongConsumer destroy) {
        undo.add(() -> destroy.accept(object));
        return object;
    }

    /** Returns an ordinary {@code ibv_cq}. */
    public long completionQueue(int entries) {
        return add(context.createCompletionQueue(entries), context::destroyCompletionQueue);
    }

    /** Returns zeroed pages. They are not from the heap, where a NIC that failed to let go could corrupt others' data. */
    public long allocate(long bytes) {
        long address = Libc.callLong("mmap", 0, bytes, READ_WRITE, PRIVATE_ANONYMOUS, -1, 0);
        if (address < 0) {
            throw new GdaException("Cannot map " + bytes + " bytes for a queue: " + Libc.describe(address)
                    + ". Use fewer or shallower queues, or raise 'ulimit -v' or vm.max_map_count.");
        }
        return add(address, pages -> Libc.call("munmap", pages, bytes));
    }

    /** Returns a ring, a record or a register as a segment that ends before the memory does. */
    public MemorySegment view(long address, long bytes) {
        if (address == 0 || bytes <= 0) {
            throw new GdaException("The vendor's library does not reveal a queue's memory or doorbell."
                    + " Check that it matches the kernel's driver, or use the verbs provider.");
        }
        return Libc.memoryAt(address, bytes, views);
    }

    void free() {
        Arenas.close(views);
        Cleanup cleanup = new Cleanup();
        undo.reversed().forEach(cleanup::run);
        cleanup.finish();
    }
}
