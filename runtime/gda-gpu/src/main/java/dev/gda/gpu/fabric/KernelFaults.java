package dev.gda.gpu.fabric;

import static dev.gda.gpu.layout.Headers.TYPES;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.gpu.layout.CValue;
import dev.gda.gpu.layout.Headers;
import dev.gda.job.Group;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.function.IntFunction;

/** Turns what kernels write in their {@code HostReport} of wait.h into messages. Ranks are numbered as the job does. */
final class KernelFaults {
    private static final Map<Long, String> FAULTS = TYPES.enumerators("Fault");
    private static final Map<Long, String> WAIT_KINDS = TYPES.enumerators("WaitKind");
    private static final long WHICH_BITS = TYPES.constant("WHICH_BITS");

    private final CValue report;
    private final CValue fault;
    private final Group group;
    private final IntFunction<String> diagnosis;

    /** {@code diagnosis} says what the NICs have reported of the queue pairs to a rank. */
    KernelFaults(CValue report, Group group, IntFunction<String> diagnosis) {
        this.diagnosis = diagnosis;
        this.report = report;
        this.fault = report.field("fault");
        this.group = group;
    }

    boolean exists() {
        return fault.get() != 0;
    }

    boolean isTimeout() {
        return "TIMEOUT".equals(FAULTS.get(fault.get()));
    }

    /** Call it once a fault {@link #exists}. {@code otherRanks} is what a timeout says of them. */
    RuntimeException toException(String otherRanks) {
        long first = detail(0);
        long second = detail(1);
        long third = detail(2);
        return switch (FAULTS.getOrDefault(fault.get(), "")) {
            case "VERSION" ->
                new GdaException("A kernel was compiled for layout version " + first + ", and this library has "
                        + second + ". Compile it with the headers that 'gda include' names.");
            case "TIMEOUT" ->
                new GdaTimeoutException("Rank " + group.job().rank() + " timed out after "
                        + TimeUnit.NANOSECONDS.toMillis(timedOutNanos()) + " ms waiting for " + timedOutWait() + "."
                        + otherRanks + " If that is merely slow, allow more time (GDA_TIMEOUT).");
            case "NO_SUCH" ->
                new IllegalArgumentException("A kernel asked for " + form(first).formatted(second) + ", and "
                        + (form(first).startsWith("a ") ? "those go from 1 to " : "the number of those is ") + third);
            case "OUT_OF_RANGE" ->
                new IndexOutOfBoundsException("A kernel named " + Long.toUnsignedString(second) + " bytes at offset "
                        + first + " of a window that has " + third);
            case "MISALIGNED" ->
                new IllegalArgumentException(
                        "A kernel named a word at offset " + first + ", which is not aligned to its size");
            case "READ_ONLY" ->
                new IllegalArgumentException("A kernel wrote to a window that is read-only on rank " + first);
            case "WRONG_QUEUE" ->
                new GdaException("A kernel was compiled for " + queueKind(third) + " queues, but the one to rank "
                        + first + " is " + queueKind(second)
                        + ". Use gda::Gin or gda::Shmem, which choose at run time.");
            case "NIC" ->
                new GdaException("A kernel's request to rank " + first + " failed: the " + queueKind(second) + " NIC "
                        + describeCqe(third) + diagnosis.apply((int) first)
                        + ". With GDA_GPU_POSTING=proxy the error names its cause.");
            case "NOT_SYMMETRIC" ->
                new IllegalArgumentException("A kernel named " + Long.toUnsignedString(second) + " bytes at 0x"
                        + Long.toHexString(first) + ", which are not symmetric. Use blocks from GpuShmem.malloc.");
            case "BAD_TEAM" ->
                new IllegalArgumentException("A kernel named the team of " + third + " ranks from " + first
                        + " with stride " + second + ". A team takes ranks that exist, and its caller's among them.");
            case "FOREIGN_WINDOW" ->
                new IllegalArgumentException(
                        "A kernel used a window with a context of another GpuGin, in which its ranks and keys mean something else. Use a context of the GpuGin that made the window.");
            default ->
                new GdaException("A kernel reported the unknown fault " + fault.get()
                        + ". Compile it with this version's headers.");
        };
    }

    long timedOutNanos() {
        return detail(2);
    }

    String timedOutWait() {
        String what = describeWait(detail(0), detail(1));
        return report.field("hasValues").get() == 0
                ? what
                : what + " (it is " + report.field("seen").get() + ", against "
                        + report.field("wanted").get() + ")";
    }

    /** Takes the report's {@code waitingFor}. */
    String describeWait(long packed) {
        return describeWait(packed >>> WHICH_BITS, packed & ((1L << WHICH_BITS) - 1));
    }

    private String describeWait(long kind, long which) {
        boolean isRank = form(kind).contains("rank %d") && which >= 0 && which < group.size();
        return form(kind).formatted(isRank ? group.jobRank((int) which) : which) + " in a kernel";
    }

    private long detail(int index) {
        return report.field("details").element(index).get();
    }

    private static String form(long waitKind) {
        return switch (WAIT_KINDS.getOrDefault(waitKind, "")) {
            case "RANK" -> "rank %d";
            case "SIGNAL" -> "signal %d";
            case "COUNTER" -> "counter %d";
            case "BARRIER" -> "barrier %d";
            case "ROOM" -> "room in the queue to rank %d";
            case "COMPLETION" -> "its requests to rank %d";
            case "WORD" -> "the word at offset %d";
            case "CONDITION" -> "a condition of its own";
            case "BITS" -> "a comparison of %d bits";
            case "BYTES" -> "a value of %d bytes";
            case "MEMBER" -> "rank %d at a barrier";
            default -> "?";
        };
    }

    private static String queueKind(long kind) {
        return Headers.QUEUE_KINDS.entrySet().stream()
                .filter(entry -> entry.getValue() == kind)
                .map(Map.Entry::getKey)
                .findAny()
                .orElse("unknown");
    }

    private static String describeCqe(long code) {
        if (code == TYPES.constant("UNEXPECTED")) {
            return "wrote a CQE that fits no outstanding request";
        }
        return code == TYPES.constant("CARRIES_PAYLOAD") ? "put its result in the CQE" : "gave status " + code;
    }
}
