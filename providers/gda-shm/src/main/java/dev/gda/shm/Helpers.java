package dev.gda.shm;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;

import dev.gda.api.GdaException;
import dev.gda.api.os.Poll;
import dev.gda.api.os.Threads;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.VarHandle;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The owner's help: carries out peers' requests on memory that they cannot map, with a thread for each {@link Courier}
 * that calls. It trusts nothing in a request.
 */
final class Helpers implements AutoCloseable {
    private static final int SCRATCH_BYTES = 4096;

    private final KeyTable<LocalRegion> locals;
    private final Set<Helper> running = ConcurrentHashMap.newKeySet();

    Helpers(KeyTable<LocalRegion> locals) {
        this.locals = locals;
    }

    void serve(int socket) {
        Helper helper = new Helper(new Stream(socket, Poll.FOR_EVER));
        running.add(helper);
        helper.thread.setDaemon(true);
        helper.thread.start();
    }

    /** Call it once no more can be served. */
    @Override
    public void close() {
        for (Helper helper : List.copyOf(running)) {
            helper.stream.cut();
            Threads.join(helper.thread);
        }
    }

    private final class Helper implements Runnable {
        final Stream stream;
        final Thread thread = new Thread(this, "gda-shm-helper");
        private final MemorySegment request = Arena.ofAuto().allocate(Errand.REQUEST_BYTES, Long.BYTES);
        private final MemorySegment scratch = Arena.ofAuto().allocate(SCRATCH_BYTES, Long.BYTES);

        Helper(Stream stream) {
            this.stream = stream;
        }

        @Override
        public void run() {
            try {
                do {
                    stream.read(request, Errand.REQUEST_BYTES);
                } while (carryOut());
                answer(Errand.DENIED, 0);
            } catch (Refusal | IllegalStateException | GdaException | InternalError gone) {
                // The courier has gone, or the memory went away under a request; the closed socket says so.
            } finally {
                stream.close();
                running.remove(this);
            }
        }

        /** Returns false to deny the request, which ends the connection. */
        private boolean carryOut() {
            Errand.Kind kind = Errand.Kind.of(word(Errand.KIND));
            long address = word(Errand.ADDRESS);
            long bytes = kind == Errand.Kind.PUT || kind == Errand.Kind.GET ? word(Errand.BYTES) : Long.BYTES;
            LocalRegion region = allowed(kind, address, bytes);
            // Keeps this request behind the one before it.
            VarHandle.fullFence();
            if (kind == Errand.Kind.PUT) {
                long moved = region == null ? 0 : stream.move(false, region, address, bytes);
                skip(false, bytes - moved);
                return region != null && moved == bytes && answer(Errand.DONE, 0);
            } else if (region == null) {
                return false;
            } else if (kind == Errand.Kind.GET) {
                answer(Errand.DONE, 0);
                long moved = stream.move(true, region, address, bytes);
                skip(true, bytes - moved);
                return moved == bytes && answer(Errand.DONE, 0);
            }
            long offset = address - region.address;
            long old = 0;
            synchronized (region) {
                if (!region.isUsable()) {
                    return false;
                }
                if (region.gpu != null) {
                    boolean add = kind == Errand.Kind.ADD;
                    old = GpuAccess.atomic(region.gpu, offset, add, word(Errand.EXPECTED), word(Errand.VALUE));
                    return answer(Errand.DONE, old);
                }
                switch (kind) {
                    case ADD -> old = Words.fetchAdd(region.memory, offset, word(Errand.VALUE));
                    case COMPARE_SWAP ->
                        old = Words.compareSwap(region.memory, offset, word(Errand.EXPECTED), word(Errand.VALUE));
                    default -> region.memory.set(JAVA_LONG_UNALIGNED, offset, word(Errand.VALUE));
                }
                region.raiseFault();
            }
            return answer(Errand.DONE, old);
        }

        private @Nullable LocalRegion allowed(Errand.Kind kind, long address, long bytes) {
            LocalRegion region = locals.find((int) word(Errand.KEY));
            boolean allowed = region != null
                    && region.hasSecret(word(Errand.SECRET_HIGH), word(Errand.SECRET_LOW))
                    && (region.rights & kind.right) != 0
                    && (region.gpu == null || kind.right == Extent.ATOMIC)
                    && bytes >= 0
                    && region.covers(address, bytes)
                    && (kind.right != Extent.ATOMIC || address % Long.BYTES == 0)
                    && region.isUsable()
                    && !isCutShort(region, address, bytes);
            return allowed ? region : null;
        }

        private static boolean isCutShort(LocalRegion region, long address, long bytes) {
            synchronized (region) {
                return region.isUsable() && region.isCutShort(address, bytes);
            }
        }

        /** Drops or pads the rest of a transfer, so that the verdict behind it is found. */
        private void skip(boolean out, long bytes) {
            if (bytes > 0) {
                scratch.fill((byte) 0);
            }
            for (long left = bytes; left > 0; left -= SCRATCH_BYTES) {
                stream.move(out, null, scratch.address(), Math.min(left, SCRATCH_BYTES));
            }
        }

        private boolean answer(long verdict, long result) {
            scratch.set(JAVA_LONG, Errand.VERDICT, verdict);
            scratch.set(JAVA_LONG, Errand.RESULT, result);
            stream.write(scratch, 0, Errand.ANSWER_BYTES);
            return true;
        }

        private long word(long offset) {
            return request.get(JAVA_LONG, offset);
        }
    }
}
