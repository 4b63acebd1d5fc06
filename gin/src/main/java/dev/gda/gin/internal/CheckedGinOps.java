package dev.gda.gin.internal;

import static dev.gda.job.check.CheckedContext.ALL_PEERS;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Post;
import dev.gda.job.check.AccessKind;
import dev.gda.job.check.CheckedContext;
import dev.gda.job.check.CheckedContext.Call;
import dev.gda.job.check.CheckedContext.Counter;
import dev.gda.job.check.CheckedContext.Place;
import dev.gda.job.check.CheckedContext.WordOp;
import dev.gda.job.check.CheckedMemory;
import dev.gda.job.check.Checker;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * A context's operations under the check; their arguments are valid. What touches GPU memory or a file cannot be held, so
 * it goes to the provider, and is completed at once to keep it ahead of later signals.
 */
public final class CheckedGinOps {
    /** A signal word at the peer of an operation, and what to add to it. */
    public record Signal(WindowMemory window, long offset, long add, boolean weak) {}

    private final CheckedWindows windows;
    private final Checker checker;
    private final Fabric fabric;
    private final WindowMemory words;
    private final CheckedMemory checkedWords;
    private final GinOps ops;
    private final boolean threadSafe;
    private final CheckedContext context;
    private volatile @Nullable Thread poster;

    /** Collective. */
    public CheckedGinOps(CheckedWindows windows, WindowMemory words, String name, GinOps ops, boolean threadSafe) {
        this.windows = windows;
        this.checker = windows.checker;
        this.fabric = windows.fabric;
        this.words = words;
        this.checkedWords = windows.add(words, name);
        this.ops = ops;
        this.threadSafe = threadSafe;
        this.context = new CheckedContext(checker, fabric, threadSafe, () -> ops.complete(false));
        windows.contexts.add(context);
    }

    public void put(
            int peer,
            WindowMemory dest,
            long to,
            WindowMemory source,
            long from,
            long bytes,
            int counter,
            int options,
            @Nullable Signal signal) {
        Counter step = counter < 0 ? null : new Counter(counter, () -> ops.stepCounter(counter));
        put(
                place(dest, peer, to),
                source.loadable,
                from,
                bytes,
                flags(options) | CheckedContext.LENT,
                step,
                signal,
                peer,
                () -> ops.put(peer, dest.piece(fabric, peer), to, source, from, bytes, counter, Post.DEFAULT));
    }

    public void putValue(
            int peer, WindowMemory dest, long to, long value, int bytes, int options, @Nullable Signal signal) {
        MemorySegment word = MemorySegment.ofArray(new long[1]);
        word.set(JAVA_LONG.withOrder(ByteOrder.LITTLE_ENDIAN), 0, value);
        put(
                place(dest, peer, to),
                word,
                0,
                bytes,
                flags(options),
                null,
                signal,
                peer,
                () -> ops.putValue(peer, dest.piece(fabric, peer), to, value, bytes, Post.DEFAULT));
    }

    public void get(int peer, WindowMemory dest, long to, WindowMemory source, long from, long bytes, int options) {
        Place place = place(source, peer, from);
        Runnable transfer = () -> ops.get(peer, dest, to, source.piece(fabric, peer), from, bytes, Post.DEFAULT);
        try (Call call = beginPost()) {
            if (place == null || dest.loadable == null) {
                transfer.run();
            } else {
                call.getLater(place, dest.loadable, to, bytes, flags(options), transfer);
            }
        }
    }

    public void signal(int peer, Signal signal, int options) {
        try (Call call = beginPost()) {
            signal(call, peer, signal, flags(options));
        }
    }

    public void ringDoorbells() {
        try (Call _ = context.begin()) {
            context.ring();
        }
    }

    /** Frees the oldest source that names a counter, and returns whether there was one. */
    public boolean stepCounter(int counter) {
        try (Call _ = context.begin()) {
            context.ring();
            return context.releaseOne(counter);
        }
    }

    public void flush() {
        flush(ALL_PEERS);
    }

    public void flush(int peer) {
        try (Call _ = context.begin()) {
            context.flush(peer);
        }
    }

    public void quiet(boolean beforeBarrier) {
        try (Call _ = context.begin()) {
            context.quiet(ALL_PEERS, beforeBarrier);
        }
    }

    public void barrier(int[] ranks, int index, Runnable barrier) {
        try (Call _ = context.begin()) {
            context.ring();
            String team = checkedWords.nameOn(ranks[0]) + ", barrier " + index + " of " + Arrays.toString(ranks);
            Checker.Meeting meeting = checker.arrive(fabric, ranks[0], team, ranks.length);
            meeting.block();
            try {
                barrier.run();
                meeting.depart();
            } finally {
                meeting.unblock();
            }
        }
    }

    /** Call it before the store, so that nothing that is held lands afterwards unreported. */
    public void signalReset(MemorySegment signals, long offset) {
        checker.use(signals.asSlice(offset, Long.BYTES), true);
    }

    /** Completes the context's operations, and runs its {@code close}. */
    public void close(Runnable close) {
        if (!words.isReleased()) {
            windows.complete(context);
        }
        close.run();
        if (words.isReleased()) {
            windows.contexts.remove(context);
            context.close();
            windows.remove(words);
        }
    }

    void signalRead(MemorySegment signals, long offset) {
        ringOwn();
        checker.tested(signals, offset, Long.BYTES);
        checker.idle();
    }

    void beginWait() {
        ringOwn();
        checker.beforeLearning();
    }

    /** One lap of a wait. Returns whether the signal has changed. */
    boolean landOne(MemorySegment signals, long offset) {
        if (checker.landOne(signals, offset, Long.BYTES)) {
            return true;
        }
        checker.idle();
        return false;
    }

    void endWait(MemorySegment signals, long offset) {
        checker.observe(signals, offset, Long.BYTES);
    }

    private void put(
            @Nullable Place dest,
            @Nullable MemorySegment source,
            long from,
            long bytes,
            int flags,
            @Nullable Counter counter,
            @Nullable Signal signal,
            int peer,
            Runnable direct) {
        try (Call call = beginPost()) {
            WordOp held = signal == null ? null : heldForm(peer, signal, flags);
            if (dest != null && source != null) {
                call.put(dest, source, from, bytes, flags, counter, held);
                if (signal != null && held == null) {
                    signal(call, peer, signal, flags);
                }
                return;
            }
            direct.run();
            ops.complete(true);
            if (signal != null) {
                signal(call, peer, signal, flags);
            }
        }
    }

    private void signal(Call call, int peer, Signal signal, int flags) {
        WordOp held = heldForm(peer, signal, flags);
        if (held != null) {
            call.update(held);
            return;
        }
        context.quiet(peer, false);
        ops.signal(peer, signal.window.piece(fabric, peer), signal.offset, signal.add, false, true, Post.DEFAULT);
        ops.complete(true);
    }

    private @Nullable WordOp heldForm(int peer, Signal signal, int flags) {
        Place word = place(signal.window, peer, signal.offset);
        int options = (flags & CheckedContext.DEFERRED) | (signal.weak ? 0 : CheckedContext.STRONG);
        return word == null ? null : new WordOp(word, AccessKind.ATOMIC, Long.BYTES, 0, signal.add, 0, options);
    }

    private @Nullable Place place(WindowMemory window, int peer, long offset) {
        CheckedMemory memory = windows.of(window, peer);
        return memory == null ? null : new Place(memory, peer, offset);
    }

    private Call beginPost() {
        poster = Thread.currentThread();
        return context.begin();
    }

    /** A thread that only waits on another's context rings nothing. */
    private void ringOwn() {
        if (threadSafe || Thread.currentThread().equals(poster)) {
            context.ring();
        }
    }

    private static int flags(int options) {
        return (options & Post.DEFER_DOORBELL) != 0 ? CheckedContext.DEFERRED : 0;
    }
}
