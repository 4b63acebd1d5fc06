package dev.gda.job.check;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.gda.api.failure.Cleanup;
import dev.gda.api.os.Arenas;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.Group;
import dev.gda.job.check.CheckLinks.Answer;
import dev.gda.job.check.CheckLinks.Outbox;
import dev.gda.job.check.CheckLinks.Request;
import dev.gda.job.check.GetDestinations.Destination;
import dev.gda.job.check.LentSources.Loan;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * One context's operations under the check, whose arguments the library has validated. Writes go to their target's
 * check. Gets are announced there, and then carried out by the library, as late as may be. Peers are the fabric's.
 */
public final class CheckedContext implements AutoCloseable {
    public static final int ALL_PEERS = -1;

    /** An option: the operation stays behind the writes from before the last {@link #fence}. */
    public static final int ORDERED = AccessMessage.ORDERED;

    /** An option: the operation waits for the doorbell. */
    public static final int DEFERRED = AccessMessage.DEFERRED;

    /** An option of a put: its source is in use until it is released. */
    public static final int LENT = AccessMessage.LENT;

    /** An option of a signal: a fence comes just before it. */
    public static final int STRONG = 1 << 8 | ORDERED;

    private static final int PIECE = 256 << 10;
    private static final int MOST_GETS = 1 << 16;

    /**
     * Where an operation goes.
     *
     * @param memory checked on that peer
     * @param peer its rank in the fabric
     * @param offset in its piece
     */
    public record Place(CheckedMemory memory, int peer, long offset) {}

    /**
     * An operation on one aligned word.
     *
     * @param place the word
     * @param kind how it uses the word
     * @param bytes 4 or 8
     * @param code for the library's {@link LibraryRules.Arithmetic}, as are the next two
     * @param operand what is applied
     * @param expected what a compare-swap expects
     * @param options of this class's
     */
    public record WordOp(Place place, AccessKind kind, int bytes, int code, long operand, long expected, int options) {
        AccessMessage message(int flags) {
            int memory = place.memory.numbers[place.peer];
            return new AccessMessage(kind, options | flags, memory, place.offset, bytes, code, operand, expected);
        }
    }

    /**
     * What to do when a put's source is released.
     *
     * @param index what {@link #releaseOne} takes
     * @param step what to do
     */
    public record Counter(int index, Runnable step) {}

    private record Get(Destination dest, int peer, Runnable transfer) {}

    private final Checker checker;
    private final CheckLinks links;
    private final Group group;
    private final CheckLinks.Waits waits;
    private final Runnable finishTransfers;
    private final int number;
    private final @Nullable SoleUser user;
    private final LentSources sources;
    private final AtomicLong epoch = new AtomicLong();
    private final Set<Integer> used = ConcurrentHashMap.newKeySet();
    private final Set<Integer> incomplete = ConcurrentHashMap.newKeySet();
    private final Set<Integer> unrung = ConcurrentHashMap.newKeySet();
    private final List<Get> gets = new ArrayList<>();

    /** Held to complete operations, so that no quiet returns while another thread is completing its operations. */
    private final ReentrantLock completing = new ReentrantLock();

    private volatile @Nullable Thread firstThread;
    private volatile boolean sharedByThreads;
    private volatile @Nullable Place lastRead;

    /** {@code finishTransfers} waits for what the transfers of gets have started. Any thread may be the one to run them. */
    public CheckedContext(Checker checker, Fabric fabric, boolean threadSafe, Runnable finishTransfers) {
        this.checker = checker;
        this.links = checker.links;
        this.group = fabric.group();
        this.waits = Checker.waitsOf(fabric);
        this.finishTransfers = finishTransfers;
        this.number = checker.newNumber();
        this.user = threadSafe ? null : new SoleUser(checker.violations, checker.lingering);
        this.sources = new LentSources(links, waits, checker.violations, checker.sites);
        checker.lenders.add(sources);
    }

    /** Begins one call of the program's. */
    public Call begin() {
        checker.violations.throwIfFound();
        Thread first = firstThread;
        if (first == null) {
            firstThread = Thread.currentThread();
        } else if (!first.equals(Thread.currentThread())) {
            sharedByThreads = true;
        }
        return new Call(checker.sites.ofCaller());
    }

    public void fence() {
        epoch.incrementAndGet();
    }

    /** Starts the operations that wait for the doorbell. */
    public void ring() {
        tellEach(unrung, Request.RING);
    }

    /** Releases the oldest source that names a counter, and returns whether there was one. */
    public boolean releaseOne(int counter) {
        return sources.release(loan -> loan.counter == counter, 1);
    }

    /** Releases sources and completes gets, for one peer or {@link #ALL_PEERS}. Any thread may call it. */
    public void flush(int peer) {
        complete(peer, false, false);
    }

    /** As {@link #flush}, and has the writes land. */
    public void quiet(int peer, boolean beforeBarrier) {
        complete(peer, true, beforeBarrier);
    }

    /** Forgets what has not been completed. */
    @Override
    public void close() {
        checker.lenders.remove(sources);
        synchronized (gets) {
            gets.forEach(get -> checker.destinations.remove(get.dest));
            gets.clear();
        }
        tellEach(used, Request.CLOSE);
    }

    private void complete(int peer, boolean writesToo, boolean beforeBarrier) {
        completing.lock();
        try {
            waits.failure().check();
            int jobRank = peer == ALL_PEERS ? peer : group.jobRank(peer);
            sources.release(loan -> peer == ALL_PEERS || loan.target == jobRank, Long.MAX_VALUE);
            ring();
            links.flush();
            List<Get> due;
            synchronized (gets) {
                // A confined destination is left to a quiet of its own thread.
                due = gets.stream()
                        .filter(get -> (peer == ALL_PEERS || get.peer == peer)
                                && get.dest.memory().isAccessibleBy(Thread.currentThread()))
                        .toList();
            }
            List<Integer> peers = writesToo
                    ? incomplete.stream()
                            .filter(other -> peer == ALL_PEERS || other == peer)
                            .toList()
                    : due.stream().map(Get::peer).distinct().toList();
            completeAt(peers, writesToo, beforeBarrier);
            checker.violations.throwIfFound();
            finish(due);
        } finally {
            completing.unlock();
        }
    }

    private void completeAt(List<Integer> peers, boolean writesToo, boolean beforeBarrier) {
        List<Answer> answers = new ArrayList<>();
        try {
            for (int peer : peers) {
                if (writesToo) {
                    incomplete.remove(peer); // first, so that what another thread adds meanwhile is not lost
                }
                answers.add(links.ask(
                        group.jobRank(peer),
                        Request.COMPLETE,
                        out -> out.putInt(number).putBoolean(writesToo).putBoolean(beforeBarrier)));
            }
            boolean expired = false;
            for (Answer answer : answers) {
                expired |= answer.await(waits) == DeferredQuiets.EXPIRED;
            }
            checker.target.quietEnded(expired);
        } catch (RuntimeException e) {
            incomplete.addAll(peers);
            answers.forEach(Answer::close);
            throw e;
        }
    }

    private void finish(List<Get> due) {
        Cleanup cleanup = new Cleanup();
        synchronized (gets) {
            Set<Get> done = Collections.newSetFromMap(new IdentityHashMap<>());
            done.addAll(due);
            gets.removeIf(done::contains);
        }
        for (Get get : due) {
            checker.destinations.remove(get.dest);
            cleanup.run(get.transfer);
        }
        cleanup.run(finishTransfers).finish();
        for (Get get : due) {
            checker.use(get.dest.site(), get.dest.memory(), get.dest.offset(), get.dest.bytes(), true);
        }
    }

    /** Empties the set. */
    private void tellEach(Set<Integer> peers, Request request) {
        for (int peer : List.copyOf(peers)) {
            peers.remove(peer);
            try (Outbox outbox = links.open(group.jobRank(peer))) {
                outbox.tell(request, 0, out -> out.putInt(number));
                outbox.flush();
            }
        }
    }

    /** One call of the program's, which may be several operations. Close it when the call returns. */
    public final class Call implements AutoCloseable {
        private final CallSite site;
        private final boolean entered;

        private Call(CallSite site) {
            this.site = site;
            this.entered = user != null && user.enter(site);
        }

        /** Puts, and then signals if {@code signal} is given. A {@code counter} needs {@link #LENT}. */
        public void put(
                Place dest,
                MemorySegment source,
                long from,
                long bytes,
                int options,
                @Nullable Counter counter,
                @Nullable WordOp signal) {
            long sent = isSameMemory(dest, source, from) ? 0 : bytes;
            checker.use(site, source, from, sent, false);
            Loan loan = new Loan(site, source, from, sent, group.jobRank(dest.peer), dest.memory, dest.offset);
            try (Outbox outbox = open(dest.peer)) {
                for (long done = 0; done < sent; done += PIECE) {
                    byte[] data = source.asSlice(from + done, Math.min(PIECE, sent - done))
                            .toArray(JAVA_BYTE);
                    int flags = done == 0 ? options : (options & ~LENT) | AccessMessage.CONTINUES;
                    AccessMessage piece = new AccessMessage(
                            AccessKind.WRITE, flags, dest.memory.numbers[dest.peer], dest.offset + done, data.length);
                    outbox.keepPace(waits);
                    long time =
                            outbox.tell(Request.ACCESS, data.length, body(piece).andThen(out -> out.putBytes(data)));
                    loan.time = done == 0 ? time : loan.time;
                    loan.sent.update(data);
                    posted(dest.peer, options);
                }
                if (signal != null) {
                    post(outbox, signal, sent > 0 ? AccessMessage.VOUCHES : 0);
                }
            }
            if ((options & LENT) != 0) {
                loan.counter = counter == null ? -1 : counter.index;
                loan.onRelease = counter == null ? null : counter.step;
                sources.add(loan);
            }
        }

        /** Sends an atomic or a signal whose result is not wanted. */
        public void update(WordOp op) {
            try (Outbox outbox = open(op.place.peer)) {
                post(outbox, op, 0);
            }
        }

        /** Carries out an atomic or a read, and returns what the word held. */
        public long fetch(WordOp op) {
            checker.beforeLearning();
            if (op.place.equals(lastRead)) {
                checker.idle(); // it may be polling
            }
            lastRead = op.place;
            return ask(op.place.peer, op.message(AccessMessage.BLOCKING));
        }

        /** Checks a get, and runs its blocking {@code transfer}. */
        public void get(Place source, MemorySegment dest, long to, long bytes, Runnable transfer) {
            if (bytes > 0 && !isSameMemory(source, dest, to)) {
                write(dest, to, bytes);
                ask(source.peer, read(source, bytes, AccessMessage.BLOCKING));
                transfer.run();
            }
        }

        /** Announces a get and poisons its destination. A flush runs its {@code transfer}. */
        public void getLater(Place source, MemorySegment dest, long to, long bytes, int options, Runnable transfer) {
            if (bytes > 0 && !isSameMemory(source, dest, to)) {
                write(dest, to, bytes);
                try (Outbox outbox = open(source.peer)) {
                    outbox.keepPace(waits);
                    outbox.tell(Request.ACCESS, 0, body(read(source, bytes, options)));
                }
                posted(source.peer, options);
                deliverLater(source, dest, to, bytes, transfer);
            }
        }

        /** Poisons local memory that {@link #write} has been told of. A flush runs {@code transfer}, which fills it. */
        public void deliverLater(Place source, MemorySegment dest, long to, long bytes, Runnable transfer) {
            Destination destination = new Destination(site, source.memory.rules.flush(), dest, to, bytes);
            checker.destinations.add(destination);
            int count;
            synchronized (gets) {
                gets.add(new Get(destination, source.peer, transfer));
                count = gets.size();
            }
            // Another thread's quiet could not fill confined memory.
            if (count > MOST_GETS || (sharedByThreads && Arenas.isConfined(dest))) {
                flush(ALL_PEERS);
            }
        }

        /** Notes that this call writes local memory. */
        public void write(MemorySegment local, long offset, long bytes) {
            checker.use(site, local, offset, bytes, true);
        }

        @Override
        public void close() {
            if (entered && user != null) {
                user.leave();
            }
        }

        private void post(Outbox outbox, WordOp op, int flags) {
            outbox.keepPace(waits);
            if ((op.options & STRONG) == STRONG) {
                fence();
            }
            outbox.tell(Request.ACCESS, 0, body(op.message(flags)));
            posted(op.place.peer, op.options);
        }

        private long ask(int peer, AccessMessage message) {
            Answer answer;
            try (Outbox outbox = open(peer)) {
                answer = outbox.ask(Request.ACCESS, body(message));
            }
            long value = answer.await(waits);
            checker.violations.throwIfFound();
            return value;
        }

        private Outbox open(int peer) {
            used.add(peer);
            Outbox outbox = links.open(group.jobRank(peer));
            outbox.introduce(site);
            return outbox;
        }

        /** The epoch is read as the message is added, so that it never falls from one message to the next. */
        private Consumer<WireWriter> body(AccessMessage message) {
            return out ->
                    message.writeTo(out.putInt(number).putInt(site.number()).putLong(epoch.get()));
        }

        private void posted(int peer, int options) {
            incomplete.add(peer);
            if ((options & DEFERRED) != 0) {
                unrung.add(peer);
            }
        }

        private static AccessMessage read(Place source, long bytes, int flags) {
            return new AccessMessage(AccessKind.READ, flags, source.memory.numbers[source.peer], source.offset, bytes);
        }

        /** A loop over all ranks often copies the caller's own part onto itself, which changes nothing. */
        private boolean isSameMemory(Place place, MemorySegment local, long offset) {
            return place.peer == group.rank()
                    && local.isNative()
                    && place.memory.offsetOf(local) + offset == place.offset;
        }
    }
}
