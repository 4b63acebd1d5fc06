package dev.gda.gpu.driver;

import java.lang.foreign.MemorySegment;
import java.util.Map;
import java.util.concurrent.ConcurrentSkipListMap;

/**
 * The buffers through which GPU memory is staged, which copies use as they are. They are kept apart from the pages that
 * kernels use, whose lock is held while unpinning waits for kernels that may need a copy. Thread-safe.
 */
public final class PinnedStages {
    private static final ConcurrentSkipListMap<Long, Long> END_BY_START = new ConcurrentSkipListMap<>();

    private PinnedStages() {}

    /** Pins whole pages without waiting. Returns what unpins them, which waits for running kernels. */
    public static Runnable pin(DriverContext context, MemorySegment stage) {
        long start = stage.address();
        context.call(DriverCall.PIN, start, stage.byteSize(), context.driver.value(Constant.PIN_FOR_ALL));
        END_BY_START.put(start, start + stage.byteSize());
        return () -> {
            END_BY_START.remove(start);
            context.status(DriverCall.UNPIN, start);
        };
    }

    static boolean hold(MemorySegment memory) {
        Map.Entry<Long, Long> stage = memory.isNative() ? END_BY_START.floorEntry(memory.address()) : null;
        return stage != null && memory.address() + memory.byteSize() <= stage.getValue();
    }
}
