package dev.gda.gpu.driver;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Libc;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;

/**
 * Copies that are complete when they return and never wait for a kernel. They have streams of their own, and host
 * memory goes through pinned buffers, so any segment will do. Thread-safe.
 */
public final class Copies {
    private static final int LANES = 4;
    private static final long STAGE_BYTES = 1 << 20;

    /** Beyond any driver's range, which gives its highest. */
    private static final int URGENT = -100;

    private record Lane(long stream, MemorySegment stage) {}

    private final Context context;
    private final List<Runnable> undo = new ArrayList<>();
    private final ConcurrentLinkedDeque<Lane> free = new ConcurrentLinkedDeque<>();
    private final Semaphore available = new Semaphore(LANES);

    Copies(Context context) {
        this.context = context;
        try {
            for (int i = 0; i < LANES; i++) {
                long stream = context.result(Call.STREAM_CREATE, context.driver.value(Constant.NON_BLOCKING), URGENT);
                undo.add(() -> context.status(Call.STREAM_DESTROY, stream));
                long stage = context.allocate(Call.ALLOCATE_PINNED, STAGE_BYTES);
                undo.add(() -> context.status(Call.FREE_PINNED, stage));
                free.add(new Lane(stream, Libc.memoryAt(stage, STAGE_BYTES)));
            }
            warmUp();
        } catch (RuntimeException e) {
            throw Cleanup.after(e, this::close);
        }
    }

    public void write(long address, MemorySegment source) {
        onLane(lane -> {
            for (long done = 0; done < source.byteSize(); done += STAGE_BYTES) {
                long bytes = Math.min(STAGE_BYTES, source.byteSize() - done);
                MemorySegment.copy(source, done, lane.stage, 0, bytes);
                complete(lane, Call.COPY_IN, address + done, lane.stage.address(), bytes);
            }
        });
    }

    public void read(long address, MemorySegment dest) {
        onLane(lane -> {
            for (long done = 0; done < dest.byteSize(); done += STAGE_BYTES) {
                long bytes = Math.min(STAGE_BYTES, dest.byteSize() - done);
                complete(lane, Call.COPY_OUT, lane.stage.address(), address + done, bytes);
                MemorySegment.copy(lane.stage, 0, dest, done, bytes);
            }
        });
    }

    public void copy(long dest, long source, long bytes) {
        onLane(lane -> complete(lane, Call.COPY_WITHIN, dest, source, bytes));
    }

    public void fill(long address, byte value, long bytes) {
        onLane(lane -> complete(lane, Call.FILL, address, value & 0xff, bytes));
    }

    void close() {
        undo.forEach(Runnable::run);
    }

    /** The driver does some copies with kernels of its own, and loading one later would wait for those that run. */
    private void warmUp() {
        long memory = context.allocate(Call.ALLOCATE, 2 * STAGE_BYTES);
        try {
            for (long bytes : new long[] {Long.BYTES, STAGE_BYTES - 1, STAGE_BYTES}) {
                fill(memory, (byte) 0, bytes);
                copy(memory + 2 * STAGE_BYTES - bytes, memory, bytes);
            }
        } finally {
            context.status(Call.FREE, memory);
        }
    }

    private void complete(Lane lane, Call call, long dest, long source, long bytes) {
        if (bytes > 0) {
            context.call(call, dest, source, bytes, lane.stream);
            context.call(Call.STREAM_SYNCHRONIZE, lane.stream);
        }
    }

    private void onLane(Consumer<Lane> work) {
        available.acquireUninterruptibly();
        Lane lane = free.pop();
        try {
            work.accept(lane);
        } finally {
            free.push(lane);
            available.release();
        }
    }
}
