package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.concurrent.BiasedLock;
import dev.gda.api.concurrent.PosterFlag;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.failure.ResourceStack;
import dev.gda.gpu.driver.CopyMailbox.Action;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/**
 * The host's half of copy.cu. The kernel stays on the GPU while tasks keep coming, so a task costs no call of the driver.
 * If other kernels leave it no room, and they may be waiting for these very copies, the host does them instead.
 *
 * <p>Tasks are numbered from 1, and each belongs to a chain, within which a fence orders them. Threads that add
 * tasks share only the counter of those numbers. Thread-safe.
 */
final class CopyKernel {
    /** How often a thread that waits for a task should {@link #check}. */
    static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private static final int MOST_THREADS = 1024;

    // A chain's counts: its tasks, and how many of those lie before its latest fence.
    private static final int GIVEN = 0;
    private static final int FENCED = 1;

    /** So many words keep what different threads write in different cache lines. */
    private static final int APART = 16;

    private static final long SHORTEST_PIECE = 8 << 10;
    private static final long LONGEST_PIECE = 96 << 10;
    private static final int FEWEST_WARPS = 3;
    private static final List<Long> PARAMETER_SIZES = List.of(8L, 8L, 8L, 8L);

    /** Whoever waits for the whole GPU, as a free does, waits for this kernel. So it is replaced now and then. */
    private static final long LONGEST_RUN_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    /** The same behind a backlog, which the next launch would have to wait out. */
    private static final long LONGEST_BUSY_RUN_NANOS = TimeUnit.MILLISECONDS.toNanos(100);

    /** Tasks up to this length pass a backlog. */
    private static final long EXPRESS_BYTES = 128 * 1024;

    /** How long a launch may wait for room. */
    private static final long PATIENCE_NANOS = TimeUnit.MILLISECONDS.toNanos(50);

    final CopyMailbox mailbox = new CopyMailbox();

    private final DriverContext context;
    private final CopyStreams driverCopies;
    private final ResourceStack resources = new ResourceStack();
    private final int blocks;
    private final int threads;
    private final int usualWarps;
    final ListKernel lists;
    private final long function;
    private final long stream;
    private final long board;
    private final long mailboxOnGpu;

    /** Each is its own monitor. */
    private final long[][] chainCounts = new long[CopyMailbox.CHAINS][APART];

    /** In the middle, the latest task's number. */
    private final AtomicLongArray claimed = new AtomicLongArray(2 * APART);

    /** For each slot, where its task's value is still to go. */
    private final AtomicReferenceArray<@Nullable Result> results = new AtomicReferenceArray<>(CopyMailbox.SLOTS);

    /** For launches and results. Only its mutex is used, which spins: a sleeper would take ten copies' time to wake. */
    private final BiasedLock lock = new BiasedLock(new PosterFlag() {});

    private final AtomicInteger chains = new AtomicInteger();

    /** A late task that is part of a long copy. */
    private volatile long latestLong;

    private long doneByHost;
    private volatile long launches;
    private volatile long launchedAt;

    /** Whether the latest launch has been told to take nothing. */
    private volatile boolean cancelled = true;

    private long checkedAt = System.nanoTime();
    private volatile @Nullable GdaException failure;

    /** Loading waits for running kernels. */
    CopyKernel(DriverContext context, Modules modules, CopyStreams driverCopies, int blocks) {
        this.context = context;
        this.driverCopies = driverCopies;
        this.blocks = blocks;
        Driver driver = context.driver;
        // Whole multiprocessors: small blocks would spread over all, and none would be left for a kernel that needs
        // one.
        int warps = Math.max(FEWEST_WARPS, driver.attribute(context.device, Constant.MULTIPROCESSORS));
        threads = Math.min(MOST_THREADS, warps * driver.attribute(context.device, Constant.WARP_SIZE));
        int blockWarps = threads / driver.attribute(context.device, Constant.WARP_SIZE);
        usualWarps = blocks * (blockWarps - Math.ceilDiv(blockWarps, CopyMailbox.WARPS_PER_EXPRESS)) - 1;
        long module = modules.compile(CopyMailbox.SOURCE, List.of());
        function = modules.function(module, "copies");
        try {
            lists = new ListKernel(context, driverCopies, modules.function(module, "listCopies"), resources);
            stream = CopyStreams.createUrgent(context, resources);
            long boardBytes = CopyMailbox.TYPES.layout("Board").byteSize();
            board = context.allocate(DriverCall.ALLOCATE, boardBytes);
            resources.add(() -> context.status(DriverCall.FREE, board));
            driverCopies.fill(board, (byte) 0, boardBytes);
            long pinned = mailbox.memory.address();
            context.call(DriverCall.PIN, pinned, mailbox.memory.byteSize(), driver.value(Constant.PIN_FOR_ALL));
            resources.add(() -> context.status(DriverCall.UNPIN, pinned));
            mailboxOnGpu = context.result(DriverCall.PINNED_ADDRESS, pinned, 0);
        } catch (RuntimeException e) {
            throw resources.closeAfter(e);
        }
    }

    private record Result(long number, MemorySegment into) {}

    /** One user's way to add tasks. One thread at a time. */
    final class Poster {
        /** Those who share a chain only wait for each other needlessly, so chains are dealt out in turn and never returned. */
        private final int chain = chains.getAndIncrement() & (CopyMailbox.CHAINS - 1);

        private long number;
        private long after;

        /**
         * Returns the number of a new task, once its slot is free. From here on {@link #drain} and all later tasks wait for
         * it, so {@link #write} or {@link #skip} must follow.
         */
        long claim(boolean fence) {
            long[] counts = chainCounts[chain];
            synchronized (counts) {
                number = claimed.incrementAndGet(APART);
                after = fence ? counts[GIVEN] : counts[FENCED];
                counts[FENCED] = after;
                counts[GIVEN]++;
            }
            long previous = number - CopyMailbox.SLOTS;
            while (previous > 0 && !mailbox.hasFinished(previous)) {
                submit();
                check();
                Waiter.giveWay();
            }
            if (results.get(CopyMailbox.slot(number)) != null) {
                deliver(previous);
            }
            return number;
        }

        /** Makes it a task of a copy of {@code whole} bytes, or with 0 one on a word. */
        void write(Action action, long target, long source, long bytes, long whole, @Nullable MemorySegment into) {
            int method = CopyMailbox.method(action, whole <= EXPRESS_BYTES && hasBacklog(), pieceBytes(whole));
            if (whole > CopyMailbox.MOST_PIECES * SHORTEST_PIECE) {
                latestLong = number;
            }
            if (into != null) {
                results.set(CopyMailbox.slot(number), new Result(number, into));
            }
            mailbox.write(number, method, chain, after, target, source, bytes);
        }

        void skip() {
            write(Action.STORE, 0, 0, 0, 0, null);
            submit();
        }
    }

    /** Returns the most bytes in a task of a copy of so many. */
    long taskBytes(long whole) {
        return CopyMailbox.MOST_PIECES * pieceBytes(whole);
    }

    /** Sees that the tasks which this thread has written will be done. */
    void submit() {
        VarHandle.fullFence(); // pairs with announce in the kernel, and with cancel
        if (cancelled
                || failure != null
                || mailbox.get(CopyMailbox.LEAVING) == launches
                || System.nanoTime() - launchedAt > LONGEST_RUN_NANOS) {
            PosterFlag held = lock.lock();
            try {
                keepRunning();
            } finally {
                held.leave();
            }
        }
    }

    /** Steps in if the kernel has found no room, and throws if tasks will never finish. */
    void check() {
        PosterFlag held = lock.lock();
        try {
            checkProgress();
        } finally {
            held.leave();
        }
    }

    /** Hands over the value of a task that has finished, unless that has been done to free its slot. */
    void deliver(long number) {
        PosterFlag held = lock.lock();
        try {
            Result result = results.get(CopyMailbox.slot(number));
            if (result != null && result.number == number) {
                result.into.set(JAVA_LONG_UNALIGNED, 0, mailbox.value(number));
                results.set(CopyMailbox.slot(number), null);
            }
        } finally {
            held.leave();
        }
    }

    /** Returns once no task so far touches memory any more. */
    void drain() {
        long last = claimed.get(APART);
        try {
            for (long number = Math.max(0, last - CopyMailbox.SLOTS) + 1; number <= last; number++) {
                while (!mailbox.hasFinished(number)) {
                    check();
                    Waiter.giveWay();
                }
            }
        } catch (GdaException _) {
            // A GPU that has failed runs nothing.
        }
    }

    void close() {
        PosterFlag held = lock.lock();
        failure = new GdaException("This GPU is closed");
        cancel();
        held.leave();
        context.status(DriverCall.STREAM_SYNCHRONIZE, stream);
        resources.close();
    }

    /** A long copy gives each warp the same number of pieces, so that all end together. */
    private long pieceBytes(long whole) {
        if (whole <= usualWarps * SHORTEST_PIECE) {
            return SHORTEST_PIECE;
        }
        long pieces = usualWarps * Math.ceilDiv(whole, usualWarps * LONGEST_PIECE);
        return Math.ceilDiv(whole, pieces * CopyMailbox.PIECE_UNIT) * CopyMailbox.PIECE_UNIT;
    }

    private void keepRunning() {
        requireWorking();
        if (cancelled) {
            if (mailbox.get(CopyMailbox.STARTED) == launches) {
                launch();
            } else {
                runOnHost(doneByHost); // there is still no room
            }
            return;
        }
        long age = System.nanoTime() - launchedAt;
        boolean old = age > LONGEST_RUN_NANOS && (age > LONGEST_BUSY_RUN_NANOS || !hasBacklog());
        if (mailbox.get(CopyMailbox.LEAVING) == launches || (old && mailbox.get(CopyMailbox.STARTED) == launches)) {
            launch();
        }
    }

    private boolean hasBacklog() {
        return !mailbox.hasFinished(latestLong);
    }

    /** The launch before this one sees that it is no longer wanted, and ends. */
    @SuppressWarnings("NonAtomicVolatileUpdate") // under the lock
    private void launch() {
        cancel();
        try (Arena arena = Arena.ofConfined()) {
            Object[] arguments = {mailboxOnGpu, board, launches + 1, doneByHost};
            long parameters = KernelParameters.pack(arena, "the copy kernel", PARAMETER_SIZES, arguments)
                    .address();
            requireSuccess(
                    DriverCall.LAUNCH,
                    context.status(DriverCall.LAUNCH, function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters, 0));
        }
        launches++;
        launchedAt = System.nanoTime();
        cancelled = false;
    }

    private void cancel() {
        mailbox.want(launches + 1);
        cancelled = true;
    }

    private void checkProgress() {
        requireWorking();
        if (System.nanoTime() - checkedAt < CHECK_NANOS) {
            return;
        }
        checkedAt = System.nanoTime();
        int status = context.status(DriverCall.STREAM_QUERY, stream);
        requireSuccess(DriverCall.STREAM_QUERY, status == context.driver.value(Constant.NOT_READY) ? 0 : status);
        long ended = mailbox.get(CopyMailbox.ENDED);
        if (cancelled || ended == launches || checkedAt - launchedAt < PATIENCE_NANOS) {
            return;
        }
        long taken = Math.max(doneByHost, mailbox.get(CopyMailbox.TAKEN));
        if (mailbox.get(CopyMailbox.STARTED) == ended && haveFinishedUpTo(taken)) {
            cancel();
            // A launch that starts after this look finds itself cancelled.
            if (mailbox.get(CopyMailbox.STARTED) == ended) {
                runOnHost(taken);
            } else {
                launch();
            }
        }
    }

    private boolean haveFinishedUpTo(long last) {
        for (long number = Math.max(0, last - CopyMailbox.SLOTS) + 1; number <= last; number++) {
            if (!mailbox.hasFinished(number)) {
                return false;
            }
        }
        return true;
    }

    /** Goes through host memory, since the driver may do a copy within a GPU by a kernel too. */
    private void runOnHost(long done) {
        doneByHost = done;
        try {
            for (long number = done + 1; mailbox.isWritten(number); number++) {
                CopyMailbox.Task task = mailbox.task(number);
                boolean skipped = task.action() == Action.STORE && task.bytes() == 0;
                mailbox.finish(number, task.chain(), skipped ? 0 : driverCopies.carryOut(task));
                doneByHost = number;
            }
        } catch (GdaException e) {
            failure = e;
            throw e;
        }
    }

    private void requireSuccess(DriverCall call, int status) {
        if (status != 0) {
            context.status(DriverCall.STREAM_SYNCHRONIZE, stream); // nothing may land once the failure is known
            failure = new GdaException("The copy kernel on GPU " + context.device + " has stopped, as "
                    + context.driver.describe(call, status) + ". If another kernel has crashed, that is why.");
            requireWorking();
        }
    }

    private void requireWorking() {
        GdaException cause = failure;
        if (cause != null) {
            throw new GdaException(String.valueOf(cause.getMessage()), cause);
        }
    }
}
