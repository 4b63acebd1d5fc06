package dev.gda.server.transfer;

import dev.gda.api.PieceList;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.server.poll.PieceCursor;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/** Ranges of one buffer whose bytes lie back to back in a staging buffer. Neighbours merge. One thread at a time. */
final class PackedPieces {
    /** Small enough to stay in a core's cache between the two copies. */
    static final int MOST_BYTES = 256 << 10;

    /** An offset and a length for each. */
    private long[] ranges = new long[2];

    private int used;
    private int bytes;

    static PackedPieces read(WireReader in, long size) {
        PackedPieces pieces = new PackedPieces();
        for (int count = in.getCount(); count > 0; count--) {
            long offset = in.getLong(0, size);
            pieces.add(offset, in.getLong(1, Math.min(size - offset, MOST_BYTES - pieces.bytes)));
        }
        return pieces;
    }

    void add(long offset, long length) {
        bytes += (int) length;
        if (used > 0 && ranges[used - 2] + ranges[used - 1] == offset) {
            ranges[used - 1] += length;
            return;
        } else if (used == ranges.length) {
            ranges = Arrays.copyOf(ranges, 2 * used);
        }
        ranges[used++] = offset;
        ranges[used++] = length;
    }

    int bytes() {
        return bytes;
    }

    WireWriter write(WireWriter out) {
        out.putInt(used / 2);
        Arrays.stream(ranges, 0, used).forEach(out::putLong);
        return out;
    }

    void copy(GpuCopier.Window buffer, MemorySegment staging, boolean intoBuffer) {
        PieceList pieces = list(intoBuffer);
        buffer.copyPieces(intoBuffer, 0, staging, pieces, 0, pieces.count());
    }

    /** Returns the pieces of a transfer between the buffer and the staging buffer. */
    PieceCursor cursor(boolean intoBuffer) {
        return new PieceCursor(list(intoBuffer));
    }

    private PieceList list(boolean intoBuffer) {
        long[] triples = new long[used / 2 * 3];
        long at = 0;
        for (int i = 0, next = 0; i < used; i += 2) {
            triples[next++] = intoBuffer ? ranges[i] : at;
            triples[next++] = intoBuffer ? at : ranges[i];
            triples[next++] = ranges[i + 1];
            at += ranges[i + 1];
        }
        return PieceList.of(triples);
    }
}
