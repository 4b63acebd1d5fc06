package dev.gda.job.check;

import dev.gda.api.concurrent.RunningClock;
import dev.gda.api.os.Threads;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.check.CheckLinks.Request;
import dev.gda.job.control.CollectiveObserver;
import dev.gda.job.control.Member;
import dev.gda.job.fabric.Fabric;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/** One rank's check. All libraries on a job share it, so the order that one gives counts for the others. Thread-safe. */
public final class Checker implements CollectiveObserver {
    private static final long BUSY_TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(1);
    private static final long IDLE_TICK_NANOS = TimeUnit.MILLISECONDS.toNanos(10);
    private static final long STAYS_BUSY_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
    private static final long IGNORED_NANOS = TimeUnit.SECONDS.toNanos(5);

    final Violations violations;
    final CheckLinks links;
    final CheckedTarget target;
    final CallSites sites;
    final GetDestinations destinations = new GetDestinations();
    final SoleUser.Lingering lingering = new SoleUser.Lingering();
    final List<LentSources> lenders = new CopyOnWriteArrayList<>();

    private final AtomicInteger numbers = new AtomicInteger();
    private final Thread timer;
    private volatile boolean stopped;

    private Checker(Member member) {
        this.violations = new Violations(member);
        this.links = new CheckLinks(member, violations);
        this.sites = new CallSites(member.rank);
        this.target = new CheckedTarget(
                links,
                member.size,
                member.settings.get(CheckSettings.HISTORY),
                CheckSettings.holdNanos(member.settings));
        Meetings meetings = new Meetings(links);
        links.serve(
                message -> {
                    if (message.request() == Request.ARRIVE) {
                        meetings.arrive(message);
                    } else {
                        target.receive(message);
                    }
                },
                () -> target.advance(0));
        this.timer = Threads.startDaemon("gda-check-" + member.rank, () -> links.guard(this::tick));
    }

    /** Turns the check on for a rank that has just joined, until it closes. */
    public static void start(Member member) {
        member.observe(new Checker(member));
    }

    /** Returns null unless the check is on. */
    public static @Nullable Checker of(Fabric fabric) {
        return (Checker) fabric.group().control().member().observer();
    }

    /**
     * Has the operations on some memory checked. Collective.
     *
     * @param name what reports call it; they add where it was made
     * @param piece this rank's piece, or null if the CPU cannot store to it
     * @param callersOwn whether the program has allocated it
     */
    public CheckedMemory expose(
            Fabric fabric, String name, @Nullable MemorySegment piece, boolean callersOwn, LibraryRules rules) {
        int number = piece == null ? CheckedMemory.UNCHECKED : newNumber();
        CheckedMemory memory = new CheckedMemory(
                name + " from " + sites.ofCaller().line(),
                piece == null ? MemorySegment.NULL : piece,
                rules,
                callersOwn,
                fabric.group().size(),
                () -> target.remove(number));
        if (piece != null) {
            target.add(number, memory);
        }
        List<WireReader> all = fabric.setup().agree("checking new memory", () -> new WireWriter().putInt(number));
        Arrays.setAll(memory.numbers, peer -> all.get(peer).getInt());
        return memory;
    }

    /** Returns a number that this rank has not given out before. */
    public int newNumber() {
        return numbers.getAndIncrement();
    }

    /**
     * Enters a collective of the data plane, which no member leaves before all have entered.
     *
     * @param leader a member, by its rank in the fabric; the same on all
     * @param team a name that the leader gives to no other team
     */
    public Meeting arrive(Fabric fabric, int leader, String team, int members) {
        beforeLearning();
        return new Meeting(
                waitsOf(fabric),
                links.clock.tick().time,
                links.ask(
                        fabric.group().jobRank(leader),
                        Request.ARRIVE,
                        out -> out.putString(team).putInt(members)));
    }

    /** Notes that the calling operation of the program reads or writes a local buffer, here and now. */
    public void use(MemorySegment local, boolean writes) {
        use(sites.ofCaller(), local, 0, local.byteSize(), writes);
    }

    /** Call it before a wait for one of this rank's words. */
    public void beforeLearning() {
        violations.throwIfFound();
        lenders.forEach(LentSources::beforeLearning);
        links.flush();
    }

    /** Lands one write to a word that the caller waits for, and returns whether there was any. */
    public boolean landOne(MemorySegment words, long offset, int bytes) {
        return target.poll(words.address() + offset, bytes, true);
    }

    /** The caller's wait has ended with what it read in this word. */
    public void observe(MemorySegment words, long offset, int bytes) {
        target.observe(words.address() + offset, bytes);
    }

    /** The caller has read this word without waiting, and may be polling it. */
    public void tested(MemorySegment words, long offset, int bytes) {
        beforeLearning();
        observe(words, offset, bytes);
        target.poll(words.address() + offset, bytes, false);
    }

    /** Ends one lap of a wait, or of what may be a polling loop. */
    public void idle() {
        violations.throwIfFound();
        links.flush();
        target.idle();
    }

    /** Poisons the destination of a collective that goes on in the background, and returns what to run at its end. */
    public Runnable poison(MemorySegment dest) {
        CallSite site = sites.ofCaller();
        use(site, dest, 0, dest.byteSize(), true);
        var destination = new GetDestinations.Destination(site, "await()", dest, 0, dest.byteSize());
        destinations.add(destination);
        return () -> destinations.remove(destination);
    }

    /** For the source of such a collective: returns what to run at its end, which throws if it differs from now. */
    public Runnable freeze(MemorySegment source) {
        CallSite site = sites.ofCaller();
        MemorySegment before = Arena.ofAuto().allocate(source.byteSize()).copyFrom(source);
        return () -> {
            long at = source.mismatch(before);
            if (at >= 0) {
                throw violations.fail("The source of a collective was changed before the collective had completed:"
                        + site.describe("reads " + CheckedMemory.range(0, source.byteSize()) + " of its source")
                        + sites.ofCaller().describe("finds byte " + at + " changed")
                        + "\nMissing: await(), before the source is changed.");
            }
        };
    }

    /** Throws this rank's mistake, if one has been found and no call has thrown it. */
    public void throwIfFound() {
        violations.throwIfFound();
    }

    /** For the end of a close: throws this rank's mistake, unless this thread has had it thrown. */
    public void throwIfUnseen() {
        violations.throwIfUnseen();
    }

    @Override
    public Stay enter() {
        lenders.forEach(LentSources::beforeLearning);
        long entry = links.clock.tick().time;
        target.enterCollective(entry);
        links.flush();
        return new Stay() {
            @Override
            public byte[] note() {
                Moment now = links.clock.tick();
                long[] times = new long[now.seen.length];
                now.addTo(times);
                return Times.write(new WireWriter(), times).toBytes();
            }

            @Override
            public void met(byte[] note) {
                links.clock.learn(Times.read(new WireReader(note, "clock")));
            }

            @Override
            public void close() {
                target.leaveCollective(entry);
            }
        };
    }

    @Override
    public void stop() {
        stopped = true;
        LockSupport.unpark(timer);
        Threads.join(timer);
    }

    void use(CallSite site, MemorySegment local, long offset, long bytes, boolean writes) {
        if (bytes > 0) {
            String rival = destinations.rivalOf(site, local, offset, bytes, writes);
            if (rival != null) {
                throw violations.fail(rival);
            }
            target.accessLocally(site, local, offset, bytes, writes ? AccessKind.WRITE : AccessKind.READ);
            violations.throwIfFound();
        }
    }

    /** A wait for an answer is no sign of deadlock. */
    static CheckLinks.Waits waitsOf(Fabric fabric) {
        return new CheckLinks.Waits(fabric.failure(), fabric.waiter().another());
    }

    private void tick() {
        long last = RunningClock.nanos();
        for (long lastBusy = last; !stopped; ) {
            LockSupport.parkNanos(last - lastBusy < STAYS_BUSY_NANOS ? BUSY_TICK_NANOS : IDLE_TICK_NANOS);
            long now = RunningClock.nanos();
            if (target.advance(now - last) || links.hasUnsent()) {
                lastBusy = now;
            }
            last = now;
            links.flush();
            violations.abortIfIgnored(IGNORED_NANOS);
        }
    }

    /** A collective of the data plane that this rank has entered. */
    public final class Meeting {
        private final CheckLinks.Waits waits;
        private final long entry;
        private final CheckLinks.Answer answer;

        private Meeting(CheckLinks.Waits waits, long entry, CheckLinks.Answer answer) {
            this.waits = waits;
            this.entry = entry;
            this.answer = answer;
        }

        /** Call it before waiting in the collective: until {@link #unblock}, other ranks' quiets do not wait for this one. */
        public void block() {
            target.enterCollective(entry);
        }

        public void unblock() {
            target.leaveCollective(entry);
        }

        /** Call it once the collective has succeeded: this rank then knows all that the members knew as they entered. */
        public void depart() {
            beforeLearning();
            answer.await(waits);
            violations.throwIfFound();
        }
    }
}
