package dev.gda.gpu.driver;

import static java.lang.foreign.MemoryLayout.PathElement.groupElement;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.gda.api.os.Mapping;
import dev.gda.gpu.layout.CDeclarations;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.Objects;

/** The {@code Mailbox} of copy.cu, from the host's side. One thread at a time writes, and any may read. */
final class CopyMailbox {
    /** The kernel's {@code Action}s, in its order. */
    enum Action {
        COPY,
        STORE,
        LOAD,
        ADD,
        COMPARE_SWAP
    }

    /** The fields of a {@code Task}. */
    record Task(Action action, int chain, long target, long source, long bytes) {}

    static final String SOURCE = read();
    static final CDeclarations TYPES = new CDeclarations(SOURCE);
    static final int SLOTS = (int) TYPES.constant("TASK_SLOTS");
    static final int CHAINS = (int) TYPES.constant("CHAINS");

    /** The most bytes of a task whose pieces are the smallest. */
    static final long TASK_SPAN = TYPES.constant("SMALLEST_PIECE") * TYPES.constant("MOST_PIECES");

    // The words that the kernel writes.
    static final long STARTED = offset("Mailbox", "started");
    static final long LEAVING = offset("Mailbox", "leaving");
    static final long ENDED = offset("Mailbox", "ended");
    static final long TAKEN = offset("Mailbox", "taken");

    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();
    private static final int LAUNCH_BITS = (int) TYPES.constant("LAUNCH_BITS");
    private static final int EXPRESS_SHIFT = (int) TYPES.constant("EXPRESS_SHIFT");
    private static final int CHAIN_SHIFT = (int) TYPES.constant("CHAIN_SHIFT");
    private static final int DOUBLINGS_SHIFT = (int) TYPES.constant("DOUBLINGS_SHIFT");
    private static final int AFTER_SHIFT = (int) TYPES.constant("AFTER_SHIFT");
    private static final long BYTES = TYPES.layout("Mailbox").byteSize();
    private static final long POSTED = offset("Mailbox", "posted");
    private static final long OUTCOMES = offset("Mailbox", "outcomes");
    private static final long OUTCOME_BYTES = TYPES.layout("Outcome").byteSize();
    private static final long NUMBER = offset("Outcome", "number");
    private static final long VALUE = offset("Outcome", "value");
    private static final long TASKS = offset("Mailbox", "tasks");
    private static final long TASK_BYTES = TYPES.layout("Task").byteSize();
    private static final long TARGET = offset("Task", "target");
    private static final long FROM = offset("Task", "source");
    private static final long LENGTH = offset("Task", "bytes");
    private static final long PLAN = offset("Task", "plan");

    /** Whole pages, to be pinned. They outlive the kernel, since queues may still ask after their tasks. */
    final MemorySegment memory =
            Arena.ofAuto().allocate(Math.ceilDiv(BYTES, Mapping.pageSize()) * Mapping.pageSize(), Mapping.pageSize());

    static int slot(long number) {
        return (int) (number & (SLOTS - 1));
    }

    long get(long word) {
        return (long) WORD.getVolatile(memory, word);
    }

    /** A later {@link #get} stays behind this, which pairs with {@code announce} in the kernel. */
    void publish(long tasks, long launch) {
        WORD.setVolatile(memory, POSTED, tasks << LAUNCH_BITS | (launch & ((1L << LAUNCH_BITS) - 1)));
    }

    /** Returns the part of a task's plan that says how it is done. Its pieces are the smallest, doubled so often. */
    @SuppressWarnings("EnumOrdinal")
    static int method(Action action, boolean express, int doublings) {
        return action.ordinal() | (express ? 1 << EXPRESS_SHIFT : 0) | doublings << DOUBLINGS_SHIFT;
    }

    void write(long number, int method, int chain, long after, long target, long source, long bytes) {
        long at = TASKS + slot(number) * TASK_BYTES;
        memory.set(JAVA_LONG, at + TARGET, target);
        memory.set(JAVA_LONG, at + FROM, source);
        memory.set(JAVA_LONG, at + LENGTH, bytes);
        memory.set(JAVA_LONG, at + PLAN, after << AFTER_SHIFT | (long) chain << CHAIN_SHIFT | method);
    }

    @SuppressWarnings("EnumOrdinal")
    Task task(long number) {
        long at = TASKS + slot(number) * TASK_BYTES;
        int plan = (int) memory.get(JAVA_LONG, at + PLAN);
        return new Task(
                Action.values()[plan & ((1 << EXPRESS_SHIFT) - 1)],
                plan >> CHAIN_SHIFT & (CHAINS - 1),
                memory.get(JAVA_LONG, at + TARGET),
                memory.get(JAVA_LONG, at + FROM),
                memory.get(JAVA_LONG, at + LENGTH));
    }

    /** Pairs with the kernel's last fence: the task's bytes have landed, and its {@link #value} is there. */
    boolean hasFinished(long number) {
        return (long) WORD.getAcquire(memory, outcome(number) + NUMBER) >= number;
    }

    long value(long number) {
        return memory.get(JAVA_LONG, outcome(number) + VALUE);
    }

    /** For a task that the host has carried out. */
    void finish(long number, long value) {
        memory.set(JAVA_LONG, outcome(number) + VALUE, value);
        WORD.setRelease(memory, outcome(number) + NUMBER, number);
    }

    private static long outcome(long number) {
        return OUTCOMES + slot(number) * OUTCOME_BYTES;
    }

    private static long offset(String struct, String field) {
        return TYPES.layout(struct).byteOffset(groupElement(field));
    }

    private static String read() {
        try (InputStream in = Objects.requireNonNull(CopyMailbox.class.getResourceAsStream("copy.cu"))) {
            return new String(in.readAllBytes(), UTF_8);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
