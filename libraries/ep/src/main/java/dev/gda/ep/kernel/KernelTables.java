package dev.gda.ep.kernel;

import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import java.lang.foreign.MemorySegment;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;

/** The kernel's private memory, as round.h declares it: a Shape, a State, each rank's PeerRole, then scratch. */
public final class KernelTables {
    private static final int STANDINGS = 512;
    private static final int STANDING_BYTES = 6 * Integer.BYTES;

    private static final int ALIVE = 1;
    private static final int DIRECT = 2;
    private static final int NEIGHBOUR = 4;
    private static final int GATEWAY = 8;
    private static final int RELAYED_SOURCE = 16;
    private static final int PUT_TARGET = 32;

    private KernelTables() {}

    public static long bytes(WindowLayout layout) {
        long scratchPerBucket = 1 + 2L * Math.ceilDiv(layout.config.maxTokens(), Integer.SIZE);
        return STANDINGS
                + (long) layout.ranks * STANDING_BYTES
                + WindowLayout.SLOTS * scratchPerBucket * layout.buckets * Integer.BYTES;
    }

    /** Returns the start of that memory. The rest is zeros. */
    static MemorySegment head(WindowLayout layout, RankPlacement placement) {
        ByteBuffer out =
                ByteBuffer.allocate(STANDINGS + layout.ranks * STANDING_BYTES).order(ByteOrder.LITTLE_ENDIAN);
        putShape(out, layout, placement.me);
        for (int rank : placement.alive) {
            out.position(STANDINGS + rank * STANDING_BYTES)
                    .putInt(roles(placement, rank))
                    .putInt(placement.peer(rank))
                    .putInt(placement.host(rank))
                    .putInt(placement.holder(rank))
                    .putInt(placement.staging(rank))
                    .putInt(placement.ownStagingAt(rank));
        }
        return MemorySegment.ofArray(out.array());
    }

    private static void putShape(ByteBuffer out, WindowLayout layout, int me) {
        EpConfig config = layout.config;
        int type = switch (config.tokenType()) {
            case BF16 -> 0;
            case FP16 -> 1;
            case FLOAT -> 2;
        };
        out.putInt(me).putInt(layout.ranks).putInt(config.experts()).putInt(layout.localExperts);
        out.putInt(layout.buckets).putInt(layout.localBuckets).putInt(layout.rowsPerBucket);
        out.putInt(config.topK()).putInt(config.hidden()).putInt(config.maxTokens());
        out.putInt(config.expertAlignment()).putInt(type);
        out.putInt(layout.lowLatency ? 1 : 0).putInt(config.longIds() ? 1 : 0);
        out.putLong(layout.tokenBytes).putLong(layout.rowBytes).putLong(layout.scaleBytes);
        out.putLong(layout.manifestBytes).putLong(layout.choices).putLong(layout.slotBytes);
        out.putLong(layout.rows).putLong(layout.scales).putLong(layout.results);
        out.putLong(layout.stagingRows).putLong(layout.stagingScales).putLong(layout.returns);
        out.putLong(layout.manifests).putLong(layout.ids).putLong(layout.weights);
        out.putLong(layout.sources).putLong(layout.lost).putLong(layout.counts);
    }

    private static int roles(RankPlacement placement, int rank) {
        return ALIVE
                | (placement.isDirect(rank) ? DIRECT : 0)
                | (placement.isNeighbour(rank) ? NEIGHBOUR : 0)
                | (Arrays.binarySearch(placement.gateways, rank) >= 0 ? GATEWAY : 0)
                | (Arrays.binarySearch(placement.relayedSources, rank) >= 0 ? RELAYED_SOURCE : 0)
                | (Arrays.binarySearch(placement.putTargets, rank) >= 0 ? PUT_TARGET : 0);
    }
}
