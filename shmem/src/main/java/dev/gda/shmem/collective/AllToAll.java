package dev.gda.shmem.collective;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.memory.Segments;
import java.lang.foreign.MemorySegment;

/**
 * The all-to-all algorithms. Each pair swaps its long parts in one step, so a member may work in place whether or not the
 * others do.
 */
final class AllToAll {
    /** The largest element of a strided all-to-all, and the size of each packing buffer. */
    static final int PACK_BYTES = Workspace.LEAST_BYTES / 3;

    private static final long SMALL_PART = 256;
    private static final long OUT = 0;
    private static final long IN = PACK_BYTES;
    private static final long ROTATED = 2L * PACK_BYTES;

    private final SendRecv sendRecv;
    private final RankRing all;
    private final long[] equalStarts;
    private final boolean[] lent;
    private final Workspace workspace;

    AllToAll(SendRecv sendRecv, RankRing all, Workspace workspace) {
        this.workspace = workspace;
        this.sendRecv = sendRecv;
        this.all = all;
        this.equalStarts = new long[all.size + 1];
        this.lent = new boolean[all.size];
    }

    void allToAll(MemorySegment dest, MemorySegment source, long part) {
        if (isShort(part)) {
            bruck(dest, source, part);
            return;
        }
        if (!Segments.sameStart(dest, source)) {
            for (int rank = 0; rank <= all.size; rank++) {
                equalStarts[rank] = rank * part;
            }
            allToAll(dest, equalStarts, source, equalStarts);
            return;
        }
        for (int step = 0; step < all.size; step++) {
            int partner = all.partnerIn(step);
            if (partner != all.me) {
                sendRecv.send(partner, source, partner * part, part)
                        .receive(partner, dest, partner * part, part)
                        .run();
            }
        }
    }

    /**
     * Part {@code r} of each buffer lies from {@code starts[r]} to {@code starts[r + 1]}, and the buffers are apart. What
     * can leave without its receiver's help goes to all of them first, so that none waits for another's pace.
     */
    void allToAll(MemorySegment dest, long[] destStarts, MemorySegment source, long[] sourceStarts) {
        for (int step = 0; step < all.size; step++) {
            int partner = all.partnerIn(step);
            long bytes = size(sourceStarts, partner);
            lent[partner] = partner != all.me && sendRecv.canLend(partner, source, bytes);
            if (lent[partner]) {
                sendRecv.lendAhead(partner, source, sourceStarts[partner], bytes);
            } else if (partner != all.me && sendRecv.fitsSlots(bytes)) {
                sendRecv.send(partner, source, sourceStarts[partner], bytes).run();
            }
        }
        for (int step = 0; step < all.size; step++) {
            int partner = all.partnerIn(step);
            if (partner != all.me) {
                long bytes = size(sourceStarts, partner);
                boolean gone = lent[partner] || sendRecv.fitsSlots(bytes);
                sendRecv.send(partner, source, sourceStarts[partner], gone ? 0 : bytes)
                        .receive(partner, dest, destStarts[partner], size(destStarts, partner))
                        .run();
            }
        }
        Memmove.copyMany(source, sourceStarts[all.me], dest, destStarts[all.me], size(destStarts, all.me));
        for (int rank = 0; rank < all.size; rank++) {
            if (lent[rank]) {
                sendRecv.reclaim(rank);
            }
        }
    }

    void strided(
            MemorySegment dest, long destStride, MemorySegment source, long sourceStride, int element, long count) {
        MemorySegment buffers = workspace.memory();
        if (isShort(count * element)) {
            Strides.copy(source, 0, sourceStride, buffers, 0, element, element, count * all.size);
            bruck(buffers, buffers, count * element);
            Strides.copy(buffers, 0, element, dest, 0, destStride, element, count * all.size);
            return;
        }
        long perPack = PACK_BYTES / element;
        for (int step = 0; step < all.size; step++) {
            int partner = all.partnerIn(step);
            for (long done = 0; done < count; done += perPack) {
                long elements = Math.min(perPack, count - done);
                long first = partner * count + done;
                Strides.copy(source, first * sourceStride, sourceStride, buffers, OUT, element, element, elements);
                if (partner != all.me) {
                    long bytes = elements * element;
                    sendRecv.send(partner, buffers, OUT, bytes)
                            .receive(partner, buffers, IN, bytes)
                            .run();
                }
                long packed = partner == all.me ? OUT : IN;
                Strides.copy(buffers, packed, element, dest, first * destStride, destStride, element, elements);
            }
        }
    }

    /** Bruck's algorithm: a part that must go d places travels one hop for each bit set in d. */
    private void bruck(MemorySegment dest, MemorySegment source, long part) {
        MemorySegment buffers = workspace.memory();
        for (int way = 0; way < all.size; way++) {
            Memmove.copyMany(source, all.wrap(all.me + way) * part, buffers, ROTATED + way * part, part);
        }
        for (int hop = 1; hop < all.size; hop *= 2) {
            long bytes = 0;
            for (int way = hop; way < all.size; way = (way + 1) | hop, bytes += part) {
                Memmove.copyMany(buffers, ROTATED + way * part, buffers, OUT + bytes, part);
            }
            sendRecv.send(all.wrap(all.me + hop), buffers, OUT, bytes)
                    .receive(all.wrap(all.me - hop), buffers, IN, bytes)
                    .run();
            bytes = 0;
            for (int way = hop; way < all.size; way = (way + 1) | hop, bytes += part) {
                Memmove.copyMany(buffers, IN + bytes, buffers, ROTATED + way * part, part);
            }
        }
        for (int way = 0; way < all.size; way++) {
            Memmove.copyMany(buffers, ROTATED + way * part, dest, all.wrap(all.me - way) * part, part);
        }
    }

    private boolean isShort(long part) {
        return all.size > 3 && part <= SMALL_PART && part * all.size <= PACK_BYTES;
    }

    private static long size(long[] starts, int rank) {
        return starts[rank + 1] - starts[rank];
    }
}
