package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The host's half of {@code listCopies} in copy.cu: thousands of pieces in one launch. Thread-safe. */
final class ListKernel {
    private static final int WORDS = 3;
    private static final int MOST_THREADS = 256;
    private static final int BLOCKS_PER_MULTIPROCESSOR = 8;
    private static final int MOST_PIECES_EACH = 32;

    /** One block copies a piece, so a longer one is cut. */
    private static final long LONGEST_PIECE = 32 << 10;

    private static final List<Long> PARAMETER_SIZES = List.of(8L, 8L, 8L, 8L, 8L);

    private final DriverContext context;
    private final CopyStreams streams;
    private final long function;
    private final int mostBlocks;
    private final int threads;
    private final Map<Long, Long> listOnGpu = new ConcurrentHashMap<>();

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
        long[] list = cut(pieces, start, end);
        int first = list == null ? start : 0;
        int last = list == null ? end : list.length;
        streams.onStream(copier -> {
            int room = (int) (copier.stage().byteSize() / Long.BYTES / WORDS) * WORDS;
            for (int at = first; at < last; at += room) {
                int words = Math.min(room, last - at);
                MemorySegment.copy(list == null ? pieces : list, at, copier.stage(), JAVA_LONG, 0, words);
                run(copier, words / WORDS, dest, source);
            }
        });
    }

    /** Returns null if no piece is too long. */
    private static long @Nullable [] cut(long[] pieces, int start, int end) {
        int at = start;
        while (at < end && pieces[at + 2] <= LONGEST_PIECE) {
            at += WORDS;
        }
        if (at == end) {
            return null;
        }
        LongStream.Builder parts = LongStream.builder();
        for (at = start; at < end; at += WORDS) {
            for (long done = 0; done < pieces[at + 2]; done += LONGEST_PIECE) {
                parts.add(pieces[at] + done)
                        .add(pieces[at + 1] + done)
                        .add(Math.min(LONGEST_PIECE, pieces[at + 2] - done));
            }
        }
        return parts.build().toArray();
    }

    private void run(CopyStreams.CopyStream copier, long count, long dest, long source) {
        long each = Math.min(Math.ceilDiv(count, mostBlocks), MOST_PIECES_EACH);
        long blocks = Math.min(Math.ceilDiv(count, each), mostBlocks);
        long list = listOnGpu.computeIfAbsent(
                copier.stage().address(), stage -> context.result(DriverCall.PINNED_ADDRESS, stage, 0));
        try (Arena arena = Arena.ofConfined()) {
            Object[] arguments = {list, count, each, dest, source};
            long parameters = KernelParameters.pack(arena, "the list kernel", PARAMETER_SIZES, arguments)
                    .address();
            context.call(DriverCall.LAUNCH, function, blocks, 1, 1, threads, 1, 1, 0, copier.stream(), parameters, 0);
        }
        context.call(DriverCall.STREAM_SYNCHRONIZE, copier.stream());
    }
}
