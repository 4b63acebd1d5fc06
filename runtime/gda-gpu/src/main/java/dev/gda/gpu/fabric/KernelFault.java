package dev.gda.gpu.fabric;

import dev.gda.api.GdaException;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.Supplier;

/** What a kernel can report, in the order of {@code gda::Fault} in watch.h, which counts from 1. */
enum KernelFault {
    VERSION,
    TIMEOUT,
    NO_SUCH,
    OUT_OF_RANGE,
    MISALIGNED,
    READ_ONLY,
    UNREACHABLE,
    WRONG_QUEUE,
    NIC,
    NOT_SYMMETRIC,
    BAD_TEAM;

    private static final int SENSELESS = 0x100;
    private static final int CARRIES_PAYLOAD = 0x101;

    boolean is(long code) {
        return code >= 1 && code <= values().length && values()[(int) code - 1] == this;
    }

    static RuntimeException exception(
            long code,
            long first,
            long second,
            long third,
            IntFunction<String> whyUnreachable,
            Supplier<RuntimeException> timeout) {
        if (code < 1 || code > values().length) {
            return new GdaException(
                    "A kernel reported the unknown fault " + code + ". Compile it with this version's headers.");
        }
        return switch (values()[(int) code - 1]) {
            case VERSION ->
                new GdaException("A kernel was compiled for layout version " + first + ", and this library has "
                        + second + ". Compile it with the headers that 'gda include' names.");
            case TIMEOUT -> timeout.get();
            case NO_SUCH ->
                new IllegalArgumentException("A kernel asked for " + Thing.describe(first, second) + ", and "
                        + (first > 3 ? "those go from 1 to " : "the number of those is ") + third);
            case OUT_OF_RANGE ->
                new IndexOutOfBoundsException("A kernel named " + Long.toUnsignedString(second) + " bytes at offset "
                        + first + " of a window that has " + third);
            case MISALIGNED ->
                new IllegalArgumentException(
                        "A kernel named a word at offset " + first + ", which is not aligned to its size");
            case READ_ONLY ->
                new IllegalArgumentException("A kernel wrote to a window that is read-only on rank " + first);
            case UNREACHABLE ->
                new GdaException("A kernel named GPU memory that the way to rank " + first + " cannot reach. "
                        + whyUnreachable.apply((int) first));
            case WRONG_QUEUE ->
                new GdaException("A kernel was compiled for " + kind(third) + " queues, but the one to rank " + first
                        + " is " + kind(second) + ". Use gda::Gin or gda::Shmem, which choose at run time.");
            case NIC ->
                new GdaException("A kernel's request to rank " + first + " failed: " + describe(kind(second), third));
            case NOT_SYMMETRIC ->
                new IllegalArgumentException("A kernel named " + Long.toUnsignedString(second) + " bytes at 0x"
                        + Long.toHexString(first) + ", which are not symmetric. Use blocks from GpuShmem.malloc.");
            case BAD_TEAM ->
                new IllegalArgumentException("A kernel named the team of " + third + " ranks from " + first
                        + " with stride " + second + ". A team takes ranks that exist, and its caller's among them.");
        };
    }

    private static String kind(long kind) {
        List<String> kinds = QueuePairs.KINDS;
        return kind >= 1 && kind <= kinds.size() ? kinds.get((int) kind - 1) : "unknown";
    }

    private static String describe(String family, long code) {
        if (code == SENSELESS) {
            return "the " + family + " NIC wrote a completion that fits no outstanding request";
        }
        return code == CARRIES_PAYLOAD
                ? "the NIC put its result in the completion. Set MLX5_SCATTER_TO_CQE=0."
                : "the " + family + " NIC gave status " + code
                        + ". With GDA_GPU_POSTING=proxy the error names its cause.";
    }
}
