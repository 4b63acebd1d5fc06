package dev.gda.shmem.transport;

import static dev.gda.job.check.CheckedContext.ALL_PEERS;
import static dev.gda.job.check.CheckedContext.LENT;
import static dev.gda.job.check.CheckedContext.ORDERED;

import dev.gda.job.check.AccessKind;
import dev.gda.job.check.CheckedContext;
import dev.gda.job.check.CheckedContext.Call;
import dev.gda.job.check.CheckedContext.Place;
import dev.gda.job.check.CheckedContext.WordOp;
import dev.gda.shmem.AtomicOp;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.LocalKeys;
import dev.gda.shmem.memory.Segments;
import dev.gda.shmem.memory.WordAccess;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** One context's puts and gets under the check. The superclass only moves the data of gets. */
public final class CheckedTransfers extends Transfers {
    private final CheckedHeap blocks;
    private final Heap heap;
    private final LocalKeys keys;
    private final CheckedContext context;

    private CheckedTransfers(CheckedHeap blocks, LocalKeys keys, RemoteOps remote, int[] worldPes, boolean threadSafe) {
        super(blocks.fabric, blocks.heap, keys, remote, worldPes);
        this.blocks = blocks;
        this.heap = blocks.heap;
        this.keys = keys;
        this.context = new CheckedContext(blocks.checker, blocks.fabric, threadSafe, super::quiet);
    }

    /** Its type is the superclass, so that verifying a caller does not load this class. */
    public static Transfers of(
            CheckedHeap blocks, LocalKeys keys, RemoteOps remote, int[] worldPes, boolean threadSafe) {
        return new CheckedTransfers(blocks, keys, remote, worldPes, threadSafe);
    }

    @Override
    public void put(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        try (Call call = begin()) {
            put(call, dest, to, source, from, bytes, pe, mode, null);
        }
    }

    @Override
    public void putSignal(
            MemorySegment dest,
            long to,
            MemorySegment source,
            long from,
            long bytes,
            MemorySegment signal,
            long offset,
            long value,
            boolean add,
            int pe,
            int mode) {
        try (Call call = begin()) {
            put(call, dest, to, source, from, bytes, pe, mode, signalOp(signal, offset, value, add, pe));
        }
    }

    @Override
    public void putWord(MemorySegment dest, long to, long value, int bytes, int pe) {
        MemorySegment word = MemorySegment.ofArray(new long[1]);
        WordAccess.store(word, 0, bytes, value);
        put(dest, to, word, 0, bytes, pe, 0);
    }

    @Override
    public void signal(MemorySegment signal, long offset, long value, boolean add, int pe) {
        try (Call call = begin()) {
            call.update(signalOp(signal, offset, value, add, pe));
        }
    }

    @Override
    public long add(MemorySegment dest, long to, long value, boolean fetch, int pe) {
        WordOp op = signalOp(dest, to, value, true, pe);
        try (Call call = begin()) {
            if (fetch) {
                return call.fetch(op);
            }
            call.update(op);
            return 0;
        }
    }

    @Override
    public void get(MemorySegment dest, long to, MemorySegment source, long from, long bytes, int pe, int mode) {
        long at = heap.locate(source, from, bytes);
        int worldPe = worldPe(pe);
        Segments.checkLocal(dest, to, bytes, true);
        try (Call call = begin()) {
            if (bytes == 0) {
                return;
            }
            Place place = blocks.place(source, from, worldPe);
            // A store to a file that has been shortened could crash the JVM, so that is left to the superclass.
            boolean plain = keys.fileAt(dest, to) == null;
            if (plain && (mode & RemoteOps.NON_BLOCKING) != 0) {
                call.getLater(place, dest, to, bytes, 0, () -> super.get(dest, to, source, from, bytes, pe, mode));
            } else if (plain && (bytes == Long.BYTES || bytes == Integer.BYTES) && at % bytes == 0) {
                call.write(dest, to, bytes);
                long word = call.fetch(new WordOp(place, AccessKind.WORD_READ, (int) bytes, 0, 0, 0, 0));
                WordAccess.store(dest, to, (int) bytes, word);
            } else {
                call.get(place, dest, to, bytes, () -> super.get(dest, to, source, from, bytes, pe, 0));
            }
        }
    }

    @Override
    public long getWord(MemorySegment source, long from, int bytes, int pe) {
        MemorySegment word = MemorySegment.ofArray(new long[1]);
        get(word, 0, source, from, bytes, pe, 0);
        return WordAccess.load(word, 0, bytes);
    }

    @Override
    boolean readsStridedAtOnce(int pe) {
        requireOpen();
        var _ = worldPe(pe);
        return false;
    }

    @Override
    public void fence() {
        try (Call _ = begin()) {
            context.fence();
            // A store that follows must not overtake what is held.
            blocks.mappedPes.forEach(pe -> context.quiet(pe, false));
        }
    }

    @Override
    public void quiet() {
        quietAt(ALL_PEERS, false);
    }

    @Override
    public void quietPosts() {
        quietAt(ALL_PEERS, true);
    }

    @Override
    public void quiet(int pe) {
        quietAt(worldPe(pe), false);
    }

    @Override
    public boolean quietBeforeClose() {
        if (!hasEnded()) {
            context.quiet(ALL_PEERS, false);
        }
        return super.quietBeforeClose();
    }

    @Override
    public void close() {
        super.close();
        context.close();
    }

    Call begin() {
        blocks.checker.throwIfFound();
        requireOpen();
        return context.begin();
    }

    /** Returns the place of an aligned word, after checking the arguments. */
    Place wordAt(MemorySegment words, long offset, int bytes, int pe) {
        heap.locateWord(words, offset, bytes);
        return blocks.place(words, offset, worldPe(pe));
    }

    private void quietAt(int worldPe, boolean beforeBarrier) {
        try (Call _ = begin()) {
            context.quiet(worldPe, beforeBarrier);
        }
    }

    private void put(
            Call call,
            MemorySegment dest,
            long to,
            MemorySegment source,
            long from,
            long bytes,
            int pe,
            int mode,
            @Nullable WordOp signal) {
        long at = heap.locate(dest, to, bytes);
        int worldPe = worldPe(pe);
        Segments.checkLocal(source, from, bytes, false);
        copiedAsFile(false, source, from, null, at, bytes); // only checks its size
        boolean lent = (mode & RemoteOps.NON_BLOCKING) != 0 && keys.fileAt(source, from) == null;
        if (bytes > 0) {
            call.put(blocks.place(dest, to, worldPe), source, from, bytes, ORDERED | (lent ? LENT : 0), null, signal);
        } else if (signal != null) {
            call.update(signal);
        }
    }

    private WordOp signalOp(MemorySegment signal, long offset, long value, boolean add, int pe) {
        return new WordOp(
                wordAt(signal, offset, Long.BYTES, pe),
                add ? AccessKind.ATOMIC : AccessKind.SIGNAL_SET,
                Long.BYTES,
                CheckedHeap.codeOf(add ? AtomicOp.ADD : AtomicOp.SET, false),
                value,
                0,
                ORDERED);
    }
}
