package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.concurrent.Waiter;
import dev.gda.api.spi.CopyQueue;
import dev.gda.api.spi.GpuCopier.Window;
import dev.gda.api.spi.GpuSharing.Shared;
import dev.gda.gpu.driver.CopyMailbox.Action;
import java.lang.foreign.MemorySegment;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** One user's tasks for the {@link CopyKernel}. A mark counts them. */
final class KernelCopyQueue implements CopyQueue {
    /** What a queue needs of the memory that it is given. */
    interface Memory extends Shared {
        /** Returns whether that kernel can load and store here. */
        boolean isMappedFor(CopyKernelLoader loader);

        /** Returns the address of a range, unless the memory is closed. */
        long at(long offset, long bytes);
    }

    private final CopyKernelLoader loader;
    private @Nullable CopyMailbox mailbox;
    private CopyKernel.@Nullable Poster poster;
    private boolean fenceDue;

    /** The kernel's numbers for the outstanding tasks, negated for those that bring a value back. */
    private long[] numbers = new long[16];

    private long checkedAt = System.nanoTime();
    private long started;
    private long completed;

    KernelCopyQueue(CopyKernelLoader loader) {
        this.loader = loader;
    }

    @Override
    public boolean reaches(Window memory) {
        return loader.kernel() != null && ((Memory) memory).isMappedFor(loader);
    }

    @Override
    public long copy(Window dest, long offset, Window source, long sourceOffset, long bytes) {
        if (!reaches(dest) || !reaches(source)) {
            await();
            ((Memory) dest).copyFrom(offset, (Memory) source, sourceOffset, bytes);
            return started;
        }
        CopyKernel kernel = kernel();
        long span = kernel.taskBytes(bytes);
        long to = ((Memory) dest).at(offset, bytes);
        long from = ((Memory) source).at(sourceOffset, bytes);
        makeRoom(Math.ceilDiv(bytes, span));
        for (long done = 0; done < bytes; done += span) {
            claim(dest, source, false)
                    .write(Action.COPY, to + done, from + done, Math.min(span, bytes - done), bytes, null);
        }
        kernel.submit();
        return started;
    }

    @Override
    public long store(Window dest, long offset, MemorySegment from) {
        long bytes = Objects.checkIndex(from.byteSize(), WORD_BYTES + 1);
        if (!reaches(dest)) {
            await();
            dest.write(offset, from);
            return started;
        }
        long value = 0;
        for (long at = 0; at < bytes; at++) {
            value |= Byte.toUnsignedLong(from.get(JAVA_BYTE, at)) << (Byte.SIZE * at);
        }
        return start(Action.STORE, dest, offset, value, bytes, null);
    }

    @Override
    public long load(Window source, long offset, MemorySegment into) {
        if (!reaches(source)) {
            await();
            source.read(offset, into.asSlice(0, WORD_BYTES));
            return started;
        }
        return start(Action.LOAD, source, offset, 0, 0, into);
    }

    @Override
    public long fetchAdd(Window dest, long offset, long value, MemorySegment into) {
        return atomic(Action.ADD, dest, offset, 0, value, into);
    }

    @Override
    public long compareSwap(Window dest, long offset, long expected, long value, MemorySegment into) {
        return atomic(Action.COMPARE_SWAP, dest, offset, expected, value, into);
    }

    @Override
    public void fence() {
        fenceDue = completed < started;
    }

    @Override
    public long completed() {
        while (completed < started) {
            long number = numbers[index(completed)];
            // Not through the kernel's object: many threads poll, and would slow the one that is writing to it.
            if (!Objects.requireNonNull(mailbox).hasFinished(Math.abs(number))) {
                if (System.nanoTime() - checkedAt > CopyKernel.CHECK_NANOS) {
                    kernel().check();
                    checkedAt = System.nanoTime();
                }
                break;
            }
            if (number < 0) {
                kernel().deliver(-number);
            }
            completed++;
        }
        return completed;
    }

    @Override
    public void await() {
        while (completed() < started) {
            Waiter.giveWay();
        }
    }

    private long atomic(Action action, Window dest, long offset, long expected, long value, MemorySegment into) {
        if (!reaches(dest)) {
            await();
            Memory memory = (Memory) dest;
            long old =
                    action == Action.ADD ? memory.fetchAdd(offset, value) : memory.compareSwap(offset, expected, value);
            into.set(JAVA_LONG_UNALIGNED, 0, old);
            return started;
        }
        return start(action, dest, offset, value, expected, into);
    }

    /** Starts a task on one word. */
    private long start(
            Action action, Window memory, long offset, long source, long bytes, @Nullable MemorySegment into) {
        long word = ((Memory) memory).at(offset, into == null ? bytes : WORD_BYTES);
        if (into != null && (word % WORD_BYTES != 0 || into.byteSize() < WORD_BYTES)) {
            throw new IllegalArgumentException("A word to fetch must lie at a multiple of 8, and have room to go to");
        }
        makeRoom(1);
        claim(memory, memory, into != null).write(action, word, source, bytes, 0, into);
        kernel().submit();
        return started;
    }

    private void makeRoom(long tasks) {
        if (mailbox == null) {
            mailbox = kernel().mailbox;
            poster = kernel().new Poster();
        }
        if (started + tasks - completed > numbers.length && started + tasks - completed() > numbers.length) {
            long[] more = new long[Integer.highestOneBit((int) (started + tasks - completed)) * 2];
            for (long mark = completed; mark < started; mark++) {
                more[(int) (mark & (more.length - 1))] = numbers[index(mark)];
            }
            numbers = more;
        }
    }

    /** Whoever closes memory first marks it and then drains the kernel, so a task is either refused here or drained. */
    private CopyKernel.Poster claim(Window one, Window other, boolean fetches) {
        CopyKernel.Poster own = Objects.requireNonNull(poster);
        long number = own.claim(fenceDue);
        try {
            long _ = ((Memory) one).at(0, 0);
            long _ = ((Memory) other).at(0, 0);
        } catch (RuntimeException closed) {
            own.skip();
            throw closed;
        }
        fenceDue = false;
        numbers[index(started++)] = fetches ? -number : number;
        return own;
    }

    private int index(long mark) {
        return (int) (mark & (numbers.length - 1));
    }

    private CopyKernel kernel() {
        return Objects.requireNonNull(loader.kernel());
    }
}
