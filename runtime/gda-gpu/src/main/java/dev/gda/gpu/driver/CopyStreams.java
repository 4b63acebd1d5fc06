package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.PieceList;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.ConcurrentLinkedDeque;
import java.util.concurrent.Semaphore;
import java.util.function.Consumer;
import java.util.stream.LongStream;

/**
 * Copies that are complete when they return and never wait for a kernel. They have streams of their own, and host
 * memory goes through pinned buffers, so any segment will do. Thread-safe.
 */
public final class CopyStreams {
    private static final int STREAMS = 4;
    private static final long STAGE_BYTES = 1 << 20;

    /** Beyond any driver's range, which gives its highest. */
    private static final int URGENT = -100;

    record CopyStream(long stream, MemorySegment stage) {}

    private final DriverContext context;
    private final ResourceStack resources = new ResourceStack();
    private final ConcurrentLinkedDeque<CopyStream> free = new ConcurrentLinkedDeque<>();
    private final long spare;
    private final Semaphore available = new Semaphore(STREAMS);

    CopyStreams(DriverContext context) {
        this.context = context;
        try {
            for (int i = 0; i < STREAMS; i++) {
                long stream = createUrgent(context, resources);
                long stage = context.allocate(DriverCall.ALLOCATE_PINNED, STAGE_BYTES);
                resources.add(() -> context.status(DriverCall.FREE_PINNED, stage));
                free.add(new CopyStream(stream, Libc.memoryAt(stage, STAGE_BYTES)));
            }
            spare = free.getLast().stream;
            warmUp();
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
    }

    /** Makes a stream whose work goes ahead of the users' kernels. */
    static long createUrgent(DriverContext context, ResourceStack owner) {
        long stream = context.result(DriverCall.STREAM_CREATE, context.driver.value(Constant.NON_BLOCKING), URGENT);
        owner.add(() -> context.status(DriverCall.STREAM_DESTROY, stream));
        return stream;
    }

    /** The stream that is used least. Work that never waits for anything may share it. */
    long spareStream() {
        return spare;
    }

    public void write(long address, MemorySegment source) {
        onStream(copier -> {
            if (PinnedStages.hold(source)) {
                complete(copier, DriverCall.COPY_IN, address, source.address(), source.byteSize());
                return;
            }
            for (long done = 0; done < source.byteSize(); done += STAGE_BYTES) {
                long bytes = Math.min(STAGE_BYTES, source.byteSize() - done);
                MemorySegment.copy(source, done, copier.stage, 0, bytes);
                complete(copier, DriverCall.COPY_IN, address + done, copier.stage.address(), bytes);
            }
        });
    }

    public void read(long address, MemorySegment dest) {
        onStream(copier -> {
            if (PinnedStages.hold(dest)) {
                complete(copier, DriverCall.COPY_OUT, dest.address(), address, dest.byteSize());
                return;
            }
            for (long done = 0; done < dest.byteSize(); done += STAGE_BYTES) {
                long bytes = Math.min(STAGE_BYTES, dest.byteSize() - done);
                complete(copier, DriverCall.COPY_OUT, copier.stage.address(), address + done, bytes);
                MemorySegment.copy(copier.stage, 0, dest, done, bytes);
            }
        });
    }

    /** See {@link dev.gda.api.spi.GpuCopier.Window#copyPieces}. It waits once for as many as fill a stage. */
    void copyPieces(boolean writes, long address, MemorySegment host, PieceList pieces, int start, int end) {
        for (int at = start; at < end; ) {
            int first = at;
            for (long room = STAGE_BYTES; at < end && pieces.length(at) <= room; at++) {
                room -= pieces.length(at);
            }
            int upTo = at;
            if (upTo > first) {
                onStream(copier -> copyTogether(copier, writes, address, host, pieces, first, upTo));
                continue;
            } else if (writes) {
                write(address + pieces.dest(at), host.asSlice(pieces.source(at), pieces.length(at)));
            } else {
                read(address + pieces.source(at), host.asSlice(pieces.dest(at), pieces.length(at)));
            }
            at++;
        }
    }

    private void copyTogether(
            CopyStream copier, boolean writes, long address, MemorySegment host, PieceList pieces, int start, int end) {
        try {
            for (int at = start, staged = 0; at < end; staged += (int) pieces.length(at), at++) {
                long bytes = pieces.length(at);
                long onStage = copier.stage.address() + staged;
                if (bytes > 0 && writes) {
                    MemorySegment.copy(host, pieces.source(at), copier.stage, staged, bytes);
                    context.call(DriverCall.COPY_IN, address + pieces.dest(at), onStage, bytes, copier.stream);
                } else if (bytes > 0) {
                    context.call(DriverCall.COPY_OUT, onStage, address + pieces.source(at), bytes, copier.stream);
                }
            }
        } finally {
            context.call(DriverCall.STREAM_SYNCHRONIZE, copier.stream);
        }
        for (int at = start, staged = 0; !writes && at < end; staged += (int) pieces.length(at), at++) {
            MemorySegment.copy(copier.stage, staged, host, pieces.dest(at), pieces.length(at));
        }
    }

    /** It copies zeros in, since the driver may fill by a kernel, which would wait for room on the GPU. */
    void zeroPieces(long address, PieceList pieces, int start, int end) {
        onStream(copier -> {
            copier.stage.fill((byte) 0);
            try {
                for (int at = start; at < end; at++) {
                    for (long done = 0; done < pieces.length(at); done += STAGE_BYTES) {
                        long to = address + pieces.dest(at) + done;
                        long bytes = Math.min(STAGE_BYTES, pieces.length(at) - done);
                        context.call(DriverCall.COPY_IN, to, copier.stage.address(), bytes, copier.stream);
                    }
                }
            } finally {
                context.call(DriverCall.STREAM_SYNCHRONIZE, copier.stream);
            }
        });
    }

    public void copy(long dest, long source, long bytes) {
        onStream(copier -> complete(copier, DriverCall.COPY_WITHIN, dest, source, bytes));
    }

    public void fill(long address, byte value, long bytes) {
        onStream(copier -> complete(copier, DriverCall.FILL, address, value & 0xff, bytes));
    }

    /** Adds to a word or swaps it, by a copy out and one back, and returns its old value. */
    synchronized long update(long word, boolean adds, long expected, long value) {
        long old = readWord(word);
        if (adds || old == expected) {
            write(word, MemorySegment.ofArray(new long[] {adds ? old + value : value}));
        }
        return old;
    }

    /** Does a task of the copy kernel with no kernel at all, and returns its value. */
    long carryOut(CopyMailbox.Task task) {
        switch (task.action()) {
            case COPY ->
                onStream(copier -> {
                    for (long done = 0; done < task.bytes(); done += STAGE_BYTES) {
                        long bytes = Math.min(STAGE_BYTES, task.bytes() - done);
                        complete(copier, DriverCall.COPY_OUT, copier.stage.address(), task.source() + done, bytes);
                        complete(copier, DriverCall.COPY_IN, task.target() + done, copier.stage.address(), bytes);
                    }
                });
            case STORE ->
                write(
                        task.target(),
                        MemorySegment.ofArray(new long[] {task.source()}).asSlice(0, task.bytes()));
            case LOAD -> {
                return readWord(task.target());
            }
            case ADD, COMPARE_SWAP -> {
                return update(task.target(), task.action() == CopyMailbox.Action.ADD, task.bytes(), task.source());
            }
        }
        return 0;
    }

    /** Runs a kernel of one thread, which takes a pointer and these words. Returns the word that it stores there. */
    long run(long kernel, long... words) {
        long[] result = new long[1];
        onStream(copier -> {
            try (Arena arena = Arena.ofConfined()) {
                Object[] arguments = LongStream.concat(
                                LongStream.of(context.result(DriverCall.PINNED_ADDRESS, copier.stage.address(), 0)),
                                LongStream.of(words))
                        .boxed()
                        .toArray();
                long parameters = KernelParameters.pack(arena, "a built-in kernel", null, arguments)
                        .address();
                context.call(DriverCall.LAUNCH, kernel, 1, 1, 1, 1, 1, 1, 0, copier.stream, parameters, 0);
            }
            context.call(DriverCall.STREAM_SYNCHRONIZE, copier.stream);
            result[0] = copier.stage.get(JAVA_LONG, 0);
        });
        return result[0];
    }

    void close() {
        resources.close();
    }

    /** The driver does some copies with kernels of its own, and loading one later would wait for those that run. */
    private void warmUp() {
        long memory = context.allocate(DriverCall.ALLOCATE, 2 * STAGE_BYTES);
        try {
            for (long bytes : new long[] {Long.BYTES, STAGE_BYTES - 1, STAGE_BYTES}) {
                fill(memory, (byte) 0, bytes);
                copy(memory + 2 * STAGE_BYTES - bytes, memory, bytes);
            }
        } finally {
            context.status(DriverCall.FREE, memory);
        }
    }

    private long readWord(long address) {
        long[] word = new long[1];
        read(address, MemorySegment.ofArray(word));
        return word[0];
    }

    private void complete(CopyStream copier, DriverCall call, long dest, long source, long bytes) {
        if (bytes > 0) {
            context.call(call, dest, source, bytes, copier.stream);
            context.call(DriverCall.STREAM_SYNCHRONIZE, copier.stream);
        }
    }

    void onStream(Consumer<CopyStream> work) {
        available.acquireUninterruptibly();
        CopyStream copier = free.pop();
        try {
            work.accept(copier);
        } finally {
            free.push(copier);
            available.release();
        }
    }
}
