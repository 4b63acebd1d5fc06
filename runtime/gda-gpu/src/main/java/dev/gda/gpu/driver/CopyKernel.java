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
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * The host's half of copy.cu. The kernel stays on the GPU while tasks keep coming, so a task costs no call of the driver.
 * If other kernels leave it no room, and they may be waiting for these very copies, the host does them instead.
 *
 * <p>Tasks are numbered from 1, and each belongs to a chain, within which a fence orders them. Thread-safe.
 */
final class CopyKernel {
    /** How often a thread that waits for a task should {@link #check}. */
    static final long CHECK_NANOS = TimeUnit.MILLISECONDS.toNanos(10);

    private static final int MOST_THREADS = 1024;

    // A chain's counts: its tasks that the kernel has been given, and how many of those lie before its latest fence.
    private static final int GIVEN = 0;
    private static final int FENCED = 1;
    private static final int CHAIN_STRIDE = 16;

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
    final ListKernel lists;
    private final long function;
    private final long stream;
    private final long board;
    private final long mailboxOnGpu;

    /** A cache line for each chain, since different threads use them. */
    private final long[] chainCounts = new long[CopyMailbox.CHAINS * CHAIN_STRIDE];

    /** For each slot, where its task's value is still to go. */
    private final @Nullable MemorySegment[] results = new MemorySegment[CopyMailbox.SLOTS];

    /** Only its mutex is used. That spins, since a thread that slept on it would take ten copies' time to wake. */
    private final BiasedLock lock = new BiasedLock(new PosterFlag() {});

    private final AtomicInteger chains = new AtomicInteger();

    /** The latest task that is part of a long copy. */
    private long latestLong;

    private long posted;
    private long doneByHost;
    private long launches;
    private long launchedAt;

    /** Whether the latest launch has been told to take nothing. */
    private boolean cancelled = true;

    private long checkedAt = System.nanoTime();
    private @Nullable GdaException failure;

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

    /** Those who share a chain only wait for each other needlessly, so chains are dealt out in turn and never returned. */
    int nextChain() {
        return chains.getAndIncrement() & (CopyMailbox.CHAINS - 1);
    }

    /** Returns the most bytes in a task of a copy of so many. */
    static long taskBytes(long whole) {
        return CopyMailbox.TASK_SPAN << doublings(whole);
    }

    /** Hold this from before {@link #add} until after {@link #submit}, and for no other call. */
    PosterFlag lock() {
        return lock.lock();
    }

    /** Adds a task of a copy of {@code whole} bytes, or with 0 one on a word, and returns its number. */
    long add(
            int chain,
            boolean fence,
            Action action,
            long target,
            long source,
            long bytes,
            long whole,
            @Nullable MemorySegment into) {
        long number = posted + 1;
        long previous = number - CopyMailbox.SLOTS;
        if (previous > 0) {
            if (!mailbox.hasFinished(previous)) {
                submit();
            }
            while (!mailbox.hasFinished(previous)) {
                checkProgress();
                Waiter.giveWay();
            }
            handOver(previous);
        }
        int method = CopyMailbox.method(action, whole <= EXPRESS_BYTES && hasBacklog(), doublings(whole));
        latestLong = whole > CopyMailbox.TASK_SPAN ? number : latestLong;
        int counts = chain * CHAIN_STRIDE;
        if (fence) {
            chainCounts[counts + FENCED] = chainCounts[counts + GIVEN];
        }
        chainCounts[counts + GIVEN]++;
        if (into != null) {
            results[CopyMailbox.slot(number)] = into;
        }
        mailbox.write(number, method, chain, chainCounts[counts + FENCED], target, source, bytes);
        posted = number;
        return number;
    }

    /** Starts the tasks that have been added. */
    void submit() {
        requireWorking();
        if (cancelled) {
            if (mailbox.get(CopyMailbox.STARTED) == launches) {
                launch();
            } else {
                runOnHost(doneByHost); // there is still no room
            }
            return;
        }
        mailbox.publish(posted, launches);
        long age = System.nanoTime() - launchedAt;
        boolean old = age > LONGEST_RUN_NANOS && (age > LONGEST_BUSY_RUN_NANOS || !hasBacklog());
        if (mailbox.get(CopyMailbox.LEAVING) == launches || (old && mailbox.get(CopyMailbox.STARTED) == launches)) {
            launch();
        }
    }

    /** Steps in if the kernel has found no room, and throws if tasks will never finish. */
    void check() {
        PosterFlag held = lock();
        try {
            checkProgress();
        } finally {
            held.leave();
        }
    }

    /** Hands over the value of a task that has finished, unless that has been done to free its slot. */
    void deliver(long number) {
        PosterFlag held = lock();
        try {
            handOver(number);
        } finally {
            held.leave();
        }
    }

    /** Returns once no task so far touches memory any more. */
    void drain() {
        PosterFlag held = lock();
        long last = posted;
        held.leave();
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
        PosterFlag held = lock();
        failure = new GdaException("This GPU is closed");
        cancel();
        held.leave();
        context.status(DriverCall.STREAM_SYNCHRONIZE, stream);
        resources.close();
    }

    /** A long copy has longer pieces, as far as there are still enough for all warps. They cost less for each byte. */
    private static int doublings(long whole) {
        return whole >= 16 << 20 ? 2 : whole >= 8 << 20 ? 1 : 0;
    }

    private boolean hasBacklog() {
        return !mailbox.hasFinished(latestLong);
    }

    private void handOver(long number) {
        MemorySegment into = results[CopyMailbox.slot(number)];
        if (into != null && number > posted - CopyMailbox.SLOTS) {
            results[CopyMailbox.slot(number)] = null;
            into.set(JAVA_LONG_UNALIGNED, 0, mailbox.value(number));
        }
    }

    /** The launch before this one sees that it is no longer wanted, and ends. */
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
        mailbox.publish(posted, launches + 1);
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
        try {
            for (long number = done + 1; number <= posted; number++) {
                CopyMailbox.Task task = mailbox.task(number);
                int counts = task.chain() * CHAIN_STRIDE;
                chainCounts[counts + FENCED] = --chainCounts[counts + GIVEN];
                mailbox.finish(number, driverCopies.carryOut(task));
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
