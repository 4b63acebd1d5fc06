package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** The host's half of {@code listCopies} in copy.cu: thousands of pieces in one launch. Thread-safe. */
final class ListKernel {
    private static final int WORDS = 3;
    private static final int MOST_THREADS = 256;
    private static final int BLOCKS_PER_MULTIPROCESSOR = 32;

    /** One block copies a piece, so a longer one is cut. */
    private static final long LONGEST_PIECE = 32 << 10;

    private static final List<Long> PARAMETER_SIZES = List.of(8L, 8L);

    private final DriverContext context;
    private final CopyStreams streams;
    private final long function;
    private final int mostBlocks;
    private final int threads;

    ListKernel(DriverContext context, CopyStreams streams, long function) {
        this.context = context;
        this.streams = streams;
        this.function = function;
        int multiprocessors = context.driver.attribute(context.device, Constant.MULTIPROCESSORS);
        this.mostBlocks = multiprocessors * Math.min(multiprocessors, BLOCKS_PER_MULTIPROCESSOR);
        this.threads =
                Math.min(MOST_THREADS, multiprocessors * context.driver.attribute(context.device, Constant.WARP_SIZE));
    }

    /** See {@link dev.gda.api.spi.GpuSharing.Shared#copyPieces}. */
    void copy(long dest, long source, long[] pieces, int start, int end) {
        streams.onStream(copier -> {
            MemorySegment list = copier.stage();
            int room = (int) (list.byteSize() / Long.BYTES / WORDS) * WORDS;
            int used = 0;
            for (int at = start; at < end; at += WORDS) {
                for (long done = 0; done < pieces[at + 2]; done += LONGEST_PIECE) {
                    if (used == room) {
                        run(copier, used / WORDS);
                        used = 0;
                    }
                    list.setAtIndex(JAVA_LONG, used++, dest + pieces[at] + done);
                    list.setAtIndex(JAVA_LONG, used++, source + pieces[at + 1] + done);
                    list.setAtIndex(JAVA_LONG, used++, Math.min(LONGEST_PIECE, pieces[at + 2] - done));
                }
            }
            run(copier, used / WORDS);
        });
    }

    private void run(CopyStreams.CopyStream copier, long count) {
        try (Arena arena = Arena.ofConfined()) {
            long list = context.result(DriverCall.PINNED_ADDRESS, copier.stage().address(), 0);
            long parameters = KernelParameters.pack(
                            arena, "the list kernel", PARAMETER_SIZES, new Object[] {list, count})
                    .address();
            long blocks = Math.clamp(count, 1, mostBlocks);
            context.call(DriverCall.LAUNCH, function, blocks, 1, 1, threads, 1, 1, 0, copier.stream(), parameters, 0);
        }
        context.call(DriverCall.STREAM_SYNCHRONIZE, copier.stream());
    }
}
