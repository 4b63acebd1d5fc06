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

/** The {@code Mailbox} of copy.cu, from the host's side. A task has one writer, and any thread may read. */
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

    static final long PIECE_UNIT = TYPES.constant("PIECE_UNIT");
    static final long MOST_PIECES = TYPES.constant("MOST_PIECES");
    static final int WARPS_PER_EXPRESS = (int) TYPES.constant("WARPS_PER_EXPRESS");

    // The words that the kernel writes.
    static final long STARTED = offset("Mailbox", "started");
    static final long LEAVING = offset("Mailbox", "leaving");
    static final long ENDED = offset("Mailbox", "ended");
    static final long TAKEN = offset("Mailbox", "taken");

    private static final VarHandle WORD = JAVA_LONG.varHandle().withInvokeExactBehavior();
    private static final int EXPRESS_SHIFT = (int) TYPES.constant("EXPRESS_SHIFT");
    private static final int CHAIN_SHIFT = (int) TYPES.constant("CHAIN_SHIFT");
    private static final int UNITS_SHIFT = (int) TYPES.constant("UNITS_SHIFT");
    private static final int LAP_SHIFT = (int) TYPES.constant("LAP_SHIFT");
    private static final int AFTER_SHIFT = (int) TYPES.constant("AFTER_SHIFT");
    private static final long BYTES = TYPES.layout("Mailbox").byteSize();
    private static final long WANTED = offset("Mailbox", "wanted");
    private static final long DONE_BY_HOST = offset("Mailbox", "doneByHostInChain");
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

    /** Lets only this launch take tasks. A later {@link #get} stays behind this, which pairs with {@code announce}. */
    void want(long launch) {
        WORD.setVolatile(memory, WANTED, launch);
    }

    /** Returns the part of a task's plan that says how it is done. */
    @SuppressWarnings("EnumOrdinal")
    static int method(Action action, boolean express, long pieceBytes) {
        return action.ordinal() | (express ? 1 << EXPRESS_SHIFT : 0) | (int) (pieceBytes / PIECE_UNIT) << UNITS_SHIFT;
    }

    void write(long number, int method, int chain, long after, long target, long source, long bytes) {
        long at = TASKS + slot(number) * TASK_BYTES;
        memory.set(JAVA_LONG, at + TARGET, target);
        memory.set(JAVA_LONG, at + FROM, source);
        memory.set(JAVA_LONG, at + LENGTH, bytes);
        long plan = after << AFTER_SHIFT | lap(number) << LAP_SHIFT | (long) chain << CHAIN_SHIFT | method;
        WORD.setRelease(memory, at + PLAN, plan); // pairs with the acquire in readTasks
    }

    /** For a task whose slot has been used for the one a lap before, if there is one. */
    boolean isWritten(long number) {
        return (get(TASKS + slot(number) * TASK_BYTES + PLAN) >> LAP_SHIFT & 1) == lap(number);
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
    void finish(long number, int chain, long value) {
        long count = DONE_BY_HOST + (long) chain * Long.BYTES;
        WORD.setRelease(memory, count, get(count) + 1);
        memory.set(JAVA_LONG, outcome(number) + VALUE, value);
        WORD.setRelease(memory, outcome(number) + NUMBER, number);
    }

    private static long lap(long number) {
        return ((number - 1) / SLOTS + 1) & 1;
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
