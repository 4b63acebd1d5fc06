package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.Operation;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.server.poll.Pipeline;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/**
 * A queue pair whose operations give futures. Any number may be outstanding, of any length; they start in order. Each
 * future completes exactly once, on failure and on close too, and only then is its local memory free, so none can be
 * cancelled, and {@link CompletableFuture#orTimeout} fails the whole queue pair. A bad argument throws at once; every
 * other failure is a {@link GdaException} in the future. Thread-safe.
 */
public final class AsyncQueuePair implements AutoCloseable {
    private final Pipeline pipeline;

    AsyncQueuePair(Pipeline pipeline) {
        this.pipeline = pipeline;
    }

    /** Reads the peer's memory. */
    public CompletableFuture<@Nullable Void> get(
            Region dest, long destOffset, RemoteRegion source, long sourceOffset, long bytes) {
        requireWritable(dest.size() == 0 || !isReadOnly(dest));
        return transfer(Operation.GET, dest, destOffset, source, sourceOffset, bytes);
    }

    /** Writes the peer's memory. When the future completes, the data is there. */
    public CompletableFuture<@Nullable Void> put(
            RemoteRegion dest, long destOffset, Region source, long sourceOffset, long bytes) {
        return transfer(Operation.PUT, source, sourceOffset, dest, destOffset, bytes);
    }

    /** Adds to an aligned 64-bit word, and gives what it held before. */
    public CompletableFuture<Long> atomicFetchAdd(RemoteRegion region, long offset, long value) {
        return atomic(Operation.ATOMIC_ADD, region, offset, 0, value);
    }

    /** Sets an aligned 64-bit word to {@code value} if it holds {@code expected}, and gives what it held before. */
    public CompletableFuture<Long> atomicCompareSwap(RemoteRegion region, long offset, long expected, long value) {
        return atomic(Operation.ATOMIC_COMPARE_SWAP, region, offset, expected, value);
    }

    /** Fails the queue pair, and so its futures, with {@code cause}. */
    public void abort(GdaException cause) {
        pipeline.queuePair().abort(cause);
    }

    /** Closes the queue pair, and completes the futures that are left. */
    @Override
    public void close() {
        pipeline.close();
    }

    private CompletableFuture<@Nullable Void> transfer(
            Operation operation, Region local, long localOffset, RemoteRegion remote, long remoteOffset, long bytes) {
        long there = checkedAddress(operation, remote, remoteOffset, bytes);
        long here = local.address() + Objects.checkFromIndexSize(localOffset, bytes, local.size());
        return pipeline.transfer(operation, here, local.key(), there, remote.key(), bytes);
    }

    private CompletableFuture<Long> atomic(
            Operation operation, RemoteRegion region, long offset, long expected, long value) {
        long address = checkedAddress(operation, region, offset, Long.BYTES);
        requireAligned(address, offset);
        if (!pipeline.queuePair().capabilities().nativeAtomics()) {
            return CompletableFuture.failedFuture(
                    new GdaException("This device has no working atomics. Use another provider for them."));
        }
        return pipeline.atomic(operation, address, region.key(), expected, value);
    }

    /** What the provider would fail the queue pair for is refused here, where it harms nothing. */
    private static long checkedAddress(Operation operation, RemoteRegion remote, long offset, long bytes) {
        Objects.checkFromIndexSize(offset, bytes, remote.size());
        requireRight(operation, remote.rights());
        return remote.address() + offset;
    }

    static void requireRight(Operation operation, Set<Access> given) {
        Access right = switch (operation) {
            case GET -> Access.READ;
            case PUT -> Access.WRITE;
            default -> Access.ATOMIC;
        };
        if (!given.contains(right)) {
            throw new IllegalArgumentException(operation + " needs the right " + right + ", but the peer gave only "
                    + given + ". Have the peer register the memory with it."
                    + (right == Access.ATOMIC
                            ? " A node gives it only through devices that share an atomicity domain, and a mapped file never has it."
                            : ""));
        }
    }

    static void requireAligned(long address, long offset) {
        if (address % Long.BYTES != 0) {
            throw new IllegalArgumentException(
                    "Misaligned atomic: the address at offset " + offset + " must be a multiple of 8");
        }
    }

    static void requireWritable(boolean writable) {
        if (!writable) {
            throw new IllegalArgumentException("A get cannot land in read-only memory. Give it a writable buffer.");
        }
    }

    private static boolean isReadOnly(Region region) {
        try {
            return region.segment().isReadOnly();
        } catch (IllegalStateException onGpuOrClosed) {
            return false;
        }
    }
}
