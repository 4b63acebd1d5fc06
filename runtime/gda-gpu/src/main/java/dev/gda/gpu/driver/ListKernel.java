package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.api.PieceList;
import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.GpuSharing;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.concurrent.TimeUnit;

/**
 * The host's half of {@code listCopies} in copy.cu: thousands of pieces in one launch. Launches count from 1 and share a
 * stream. Each reads its list from a slot of pinned memory, and ends by storing its number there, so watching for the end
 * needs no call of the driver. Thread-safe.
 */
final class ListKernel {
    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();
    private static final int WORDS = 3;
    private static final int MOST_THREADS = 256;
    private static final int BLOCKS_PER_MULTIPROCESSOR = 8;
    private static final int MOST_PIECES_EACH = 32;
    private static final int PARAMETERS = 10;

    /** One block copies a piece, so a longer one is cut. */
    private static final long LONGEST_PIECE = 32 << 10;

    private static final int SLOTS = 8;
    private static final int SLOT_WORDS = WORDS * 8192;
    private static final long SLOT_BYTES = (long) SLOT_WORDS * Long.BYTES;

    /** Where the number of the latest launch to end lies, behind the slots. */
    private static final long ENDED = SLOTS * SLOT_BYTES;

    private static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);

    private final DriverContext context;
    private final long stream;
    private final long function;
    private final int mostBlocks;
    private final int threads;
    private final MemorySegment pinned;
    private final long pinnedOnGpu;
    private final long blockCounter;

    /** A pointer to each parameter, and then their values. */
    private final MemorySegment parameters = Arena.ofAuto().allocate(JAVA_LONG, 2 * PARAMETERS);

    private long blocksLaunched;
    private volatile long launched;
    private volatile long checkedAt;

    ListKernel(DriverContext context, CopyStreams streams, long function, ResourceStack owner) {
        this.context = context;
        this.stream = streams.spareStream();
        this.function = function;
        int multiprocessors = context.driver.attribute(context.device, Constant.MULTIPROCESSORS);
        this.mostBlocks = multiprocessors * Math.min(multiprocessors, BLOCKS_PER_MULTIPROCESSOR);
        this.threads =
                Math.min(MOST_THREADS, multiprocessors * context.driver.attribute(context.device, Constant.WARP_SIZE));
        long address = context.allocate(DriverCall.ALLOCATE_PINNED, ENDED + Long.BYTES);
        owner.add(() -> context.status(DriverCall.FREE_PINNED, address));
        this.pinned = Libc.memoryAt(address, ENDED + Long.BYTES);
        this.pinnedOnGpu = context.result(DriverCall.PINNED_ADDRESS, address, 0);
        pinned.set(JAVA_LONG, ENDED, 0);
        this.blockCounter = context.allocate(DriverCall.ALLOCATE, Long.BYTES);
        owner.add(() -> context.status(DriverCall.FREE, blockCounter));
        streams.fill(blockCounter, (byte) 0, Long.BYTES);
        for (int i = 0; i < PARAMETERS; i++) {
            parameters.setAtIndex(JAVA_LONG, i, parameters.address() + (long) (PARAMETERS + i) * Long.BYTES);
        }
    }

    /** See {@link GpuSharing.Shared#startPieces}. It waits while all slots are in use. If it throws, nothing runs. */
    synchronized GpuSharing.StartedList start(long dest, long source, PieceList pieces) {
        try {
            if (pieces.pageBytes() == 0 || pieces.longest() > LONGEST_PIECE) {
                cutAndLaunch(dest, source, pieces);
            } else {
                for (int at = 0; at < pieces.count(); at += SLOT_WORDS) {
                    int count = Math.min(SLOT_WORDS, pieces.count() - at);
                    pieces.writePages(at, count, nextSlot());
                    launch(count, pieces.pageBytes(), dest, source);
                }
            }
        } catch (RuntimeException e) {
            drain();
            throw e;
        }
        return upTo(launched);
    }

    /** Waits until no launch so far touches memory. */
    void drain() {
        try {
            upTo(launched).await();
        } catch (GdaException _) {
            // A GPU that has failed runs nothing.
        }
    }

    private void cutAndLaunch(long dest, long source, PieceList pieces) {
        MemorySegment slot = nextSlot();
        int words = 0;
        for (int at = 0; at < pieces.count(); at++) {
            for (long done = 0; done < pieces.length(at); done += LONGEST_PIECE) {
                if (words == SLOT_WORDS) {
                    launch(words / WORDS, 0, dest, source);
                    slot = nextSlot();
                    words = 0;
                }
                slot.setAtIndex(JAVA_LONG, words++, pieces.dest(at) + done);
                slot.setAtIndex(JAVA_LONG, words++, pieces.source(at) + done);
                slot.setAtIndex(JAVA_LONG, words++, Math.min(LONGEST_PIECE, pieces.length(at) - done));
            }
        }
        launch(words / WORDS, 0, dest, source);
    }

    private MemorySegment nextSlot() {
        upTo(launched + 1 - SLOTS).await();
        return pinned.asSlice(launched % SLOTS * SLOT_BYTES, SLOT_BYTES);
    }

    private void launch(long count, long pageBytes, long dest, long source) {
        long each = Math.min(Math.ceilDiv(count, mostBlocks), MOST_PIECES_EACH);
        long blocks = Math.min(Math.ceilDiv(count, each), mostBlocks);
        long list = pinnedOnGpu + launched % SLOTS * SLOT_BYTES;
        long number = launched + 1;
        long[] values = {
            list,
            pageBytes,
            count,
            each,
            dest,
            source,
            blockCounter,
            blocksLaunched + blocks,
            pinnedOnGpu + ENDED,
            number
        };
        MemorySegment.copy(values, 0, parameters, JAVA_LONG, (long) PARAMETERS * Long.BYTES, PARAMETERS);
        context.call(DriverCall.LAUNCH, function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters.address(), 0);
        blocksLaunched += blocks;
        checkedAt = System.nanoTime();
        launched = number;
    }

    private GpuSharing.StartedList upTo(long number) {
        // Pairs with the kernel's release: the data of all its blocks has landed.
        return () -> (long) WORD.getAcquire(pinned, ENDED) >= number || isStreamIdle();
    }

    /** A kernel that crashes stores nothing, so the driver is asked now and then. */
    private boolean isStreamIdle() {
        if (System.nanoTime() - checkedAt < CHECK_NANOS) {
            return false;
        }
        int status = context.status(DriverCall.STREAM_QUERY, stream);
        if (status != context.driver.value(Constant.NOT_READY)) {
            context.driver.check(DriverCall.STREAM_QUERY, status);
        }
        checkedAt = System.nanoTime();
        return status == 0;
    }
}
