package dev.gda.job.check;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.Member;
import dev.gda.job.fabric.FailureState;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.BiConsumer;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The check's messages, in batches over the control links. Each bears the {@link Moment} at which it was sent, and those
 * to one rank arrive in order. Ranks are the job's. Thread-safe.
 */
final class CheckLinks {
    enum Request {
        /** An operation. */
        ACCESS,
        /** Asks to complete a context's gets, or all its operations. */
        COMPLETE,
        /** A context's doorbell. */
        RING,
        /** A context has closed. */
        CLOSE,
        /** Asks whether the sender knows some of its puts to have landed. */
        LANDED,
        /** The sender has entered a collective that the receiver leads. */
        ARRIVE,
        /** Asks for an answer, and nothing else. */
        PING
    }

    /** One message, as its receiver reads it. */
    record Message(Request request, Moment sent, WireReader in, long ticket) {}

    /** How one fabric's threads wait for answers. */
    record Waits(FailureState failure, Waiter waiter) {}

    /** The ticket of a message that wants no answer. */
    static final long NO_ANSWER = 0;

    static final long[] NOTHING_LEARNT = {};

    private static final String REQUESTS = "check requests";
    private static final String ANSWERS = "check answers";
    private static final Request[] TYPES = Request.values();
    private static final int END = 255;
    private static final int CLOCK = 254;
    private static final int SITE = 253;

    private static final int MESSAGE_BYTES = 64;
    private static final int BATCH_BYTES = 32 << 10;
    private static final int MOST_UNANSWERED_BYTES = 2 << 20;

    final int rank;
    final VectorClock clock;

    private final Member member;
    private final Violations violations;
    private final List<Outbox> outboxes;
    private final List<Inbox> inboxes;
    private final Set<Outbox> unsent = ConcurrentHashMap.newKeySet();
    private final Map<Long, Answer> awaited = new ConcurrentHashMap<>();
    private final AtomicLong tickets = new AtomicLong(NO_ANSWER);
    private final AtomicInteger completions = new AtomicInteger();

    CheckLinks(Member member, Violations violations) {
        this.member = member;
        this.violations = violations;
        this.rank = member.rank;
        this.clock = new VectorClock(rank, member.size);
        this.outboxes = IntStream.range(0, member.size).mapToObj(Outbox::new).toList();
        this.inboxes = IntStream.range(0, member.size).mapToObj(Inbox::new).toList();
    }

    /** Starts to pass on what arrives. {@code afterBatch} runs when a batch has been read. */
    void serve(Consumer<Message> receiver, Runnable afterBatch) {
        serve(REQUESTS, (sender, in) -> {
            inboxes.get(sender).read(in, receiver);
            afterBatch.run();
        });
        serve(ANSWERS, (_, in) -> {
            long ticket = in.getLong();
            if (ticket == NO_ANSWER) {
                violations.note(in.getString());
                return;
            }
            long[] learnt = Times.read(in);
            Answer answer = awaited.get(ticket);
            // A target has recorded that this rank knows, whereas a collective tells only whoever awaits it.
            if (answer == null || answer.request != Request.ARRIVE) {
                clock.learn(learnt);
            }
            if (answer != null) {
                answer.learnt = learnt;
                answer.value = in.getLong();
                answer.close();
                answer.arrived = true;
            }
        });
    }

    /** Returns a rank's outbox, for the caller's use alone until it is closed. */
    Outbox open(int peer) {
        Outbox outbox = outboxes.get(peer);
        outbox.lock.lock();
        return outbox;
    }

    /** Sends one message at once, and returns its answer to come. */
    Answer ask(int peer, Request request, Consumer<WireWriter> body) {
        try (Outbox outbox = open(peer)) {
            return outbox.ask(request, body);
        }
    }

    /** Sends what is batched, but for what another thread is just adding to. */
    void flush() {
        for (Outbox outbox : unsent) {
            if (outbox.lock.tryLock()) {
                try (outbox) {
                    outbox.flush();
                }
            }
        }
    }

    boolean hasUnsent() {
        return !unsent.isEmpty();
    }

    /** Returns whether a thread of this rank is waiting for operations to complete. */
    boolean isCompleting() {
        return completions.get() > 0;
    }

    CallSite readSite(Message message) {
        return Objects.requireNonNull(inboxes.get(message.sent.rank).sites.get(message.in.getInt()));
    }

    void answer(Message message, long value, long[] learnt) {
        WireWriter out = Times.write(new WireWriter().putLong(message.ticket), learnt);
        member.messenger.tell(message.sent.rank, ANSWERS, out.putLong(value));
    }

    /** Has a rank's next call throw. The report is there before any answer that is sent later. */
    void report(int peer, String report) {
        member.messenger.tell(peer, ANSWERS, new WireWriter().putLong(NO_ANSWER).putString(report));
    }

    /** Runs the check's background work. If that throws, others would wait for ever, so the job fails. */
    void guard(Runnable work) {
        try {
            work.run();
        } catch (RuntimeException | OutOfMemoryError e) {
            member.abort("its check broke down with " + e);
        }
    }

    private void serve(String name, BiConsumer<Integer, WireReader> service) {
        member.messenger.serve(name, (sender, in) -> {
            guard(() -> service.accept(sender, in));
            return new WireWriter();
        });
    }

    /** The answer to one message. Close it, unless it is awaited. */
    final class Answer implements AutoCloseable {
        private final long ticket = tickets.incrementAndGet();
        private final int peer;
        private final Request request;
        private long[] learnt = NOTHING_LEARNT;
        private long value;
        private volatile boolean arrived;

        private Answer(int peer, Request request) {
            this.peer = peer;
            this.request = request;
            if (request == Request.COMPLETE) {
                completions.incrementAndGet();
            }
            awaited.put(ticket, this);
        }

        long await(Waits waits) {
            try {
                for (long wait = Waiter.BEGIN; !arrived; ) {
                    waits.failure.check();
                    // The answer needs other threads, so spinning would only keep them from a core.
                    wait = waits.waiter.pause(wait == Waiter.BEGIN ? Waiter.slowBegin() : wait);
                    if (Waiter.needsReport(wait)) {
                        wait = waits.waiter.report(wait, "the check on rank " + peer + " to answer");
                    }
                }
                clock.learn(learnt);
                return value;
            } finally {
                close();
            }
        }

        @Override
        public void close() {
            if (awaited.remove(ticket) != null && request == Request.COMPLETE) {
                completions.decrementAndGet();
            }
        }
    }

    /** The messages to one rank. */
    final class Outbox implements AutoCloseable {
        private final int peer;
        private final ReentrantLock lock = new ReentrantLock();
        private final BitSet sitesSent = new BitSet();
        private long @Nullable [] clockSent;
        private WireWriter batch = new WireWriter();
        private long batchBytes;
        private long unansweredBytes;

        private Outbox(int peer) {
            this.peer = peer;
        }

        /** Lets later messages name a site by its number. */
        void introduce(CallSite site) {
            if (!sitesSent.get(site.number())) {
                sitesSent.set(site.number());
                batch.putByte(SITE).putInt(site.number()).putString(site.call()).putString(site.line());
            }
        }

        /** Adds a message that holds {@code dataBytes} of a put, and returns its time. */
        long tell(Request request, int dataBytes, Consumer<WireWriter> body) {
            long time = add(request, NO_ANSWER, body);
            batchBytes += dataBytes;
            if (batchBytes >= BATCH_BYTES || peer == rank) {
                flush();
            }
            return time;
        }

        Answer ask(Request request, Consumer<WireWriter> body) {
            Answer answer = new Answer(peer, request);
            add(request, answer.ticket, body);
            flush();
            return answer;
        }

        /** Waits if the receiver may be far behind, which bounds what the links hold. */
        void keepPace(Waits waits) {
            if (unansweredBytes > MOST_UNANSWERED_BYTES) {
                ask(Request.PING, _ -> {}).await(waits);
                unansweredBytes = 0;
            }
        }

        void flush() {
            if (batchBytes > 0) {
                WireWriter full = batch.putByte(END);
                unansweredBytes += batchBytes;
                batch = new WireWriter();
                batchBytes = 0;
                unsent.remove(this);
                member.messenger.tell(peer, REQUESTS, full);
            }
        }

        @Override
        public void close() {
            lock.unlock();
        }

        @SuppressWarnings({"ReferenceEquality", "EnumOrdinal"}) // a clock's array is replaced, never changed
        private long add(Request request, long ticket, Consumer<WireWriter> body) {
            Moment now = clock.tick();
            if (now.seen != clockSent) {
                clockSent = now.seen;
                Times.write(batch.putByte(CLOCK), now.seen);
            }
            body.accept(batch.putByte(request.ordinal()).putLong(now.time).putLong(ticket));
            if (batchBytes == 0) {
                unsent.add(this);
            }
            batchBytes += MESSAGE_BYTES;
            return now.time;
        }
    }

    /** What one rank's messages refer to. One thread at a time reads them. */
    private static final class Inbox {
        final int sender;
        final Map<Integer, CallSite> sites = new HashMap<>();
        long[] seen = NOTHING_LEARNT;

        Inbox(int sender) {
            this.sender = sender;
        }

        void read(WireReader in, Consumer<Message> receiver) {
            for (int type; (type = in.getByte()) != END; ) {
                if (type == CLOCK) {
                    seen = Times.read(in);
                } else if (type == SITE) {
                    CallSite site = new CallSite(sender, in.getInt(), in.getString(), in.getString());
                    sites.put(site.number(), site);
                } else {
                    receiver.accept(new Message(TYPES[type], new Moment(sender, in.getLong(), seen), in, in.getLong()));
                }
            }
        }
    }
}
