package dev.gda.ep.kernel;

import static dev.gda.ep.kernel.KernelSource.TYPES;

import dev.gda.ep.EpConfig;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.layout.CValue;
import java.util.Arrays;

/** The kernel's private memory, as round.h declares it. */
public final class KernelTables {
    private KernelTables() {}

    public static long bytes(WindowLayout layout) {
        long scratchPerBucket = 1 + 2L * Math.ceilDiv(layout.config.maxTokens(), Integer.SIZE);
        return TYPES.layout("KernelTables").byteSize()
                + layout.ranks * TYPES.layout("PeerRole").byteSize()
                + WindowLayout.SLOTS * scratchPerBucket * layout.buckets * Integer.BYTES;
    }

    /** Fills memory of {@link #bytes} zeros. */
    static void write(GpuBuffer memory, WindowLayout layout, RankPlacement placement) {
        CValue tables = TYPES.create("KernelTables");
        setShape(tables.field("shape").set("me", placement.me), layout);
        memory.copyFrom(tables.memory());
        CValue peers = TYPES.createArray("PeerRole", layout.ranks);
        for (int rank : placement.alive) {
            peers.element(rank)
                    .set("roles", roles(placement, rank))
                    .set("peer", placement.peer(rank))
                    .set("host", placement.host(rank))
                    .set("holder", placement.holder(rank))
                    .set("staging", placement.staging(rank))
                    .set("ownStaging", placement.ownStagingAt(rank));
        }
        memory.slice(tables.memory().byteSize(), peers.memory().byteSize()).copyFrom(peers.memory());
    }

    private static void setShape(CValue shape, WindowLayout layout) {
        EpConfig config = layout.config;
        shape.set("experts", config.experts())
                .set("topK", config.topK())
                .set("hidden", config.hidden())
                .set("maxTokens", config.maxTokens())
                .set("expertAlignment", config.expertAlignment())
                .set("longIds", config.longIds())
                .set("type", KernelSource.codeOf(config.tokenType()));
        shape.set("lowLatency", layout.lowLatency)
                .set("ranks", layout.ranks)
                .set("localExperts", layout.localExperts)
                .set("buckets", layout.buckets)
                .set("localBuckets", layout.localBuckets)
                .set("rowsPerBucket", layout.rowsPerBucket)
                .set("tokenBytes", layout.tokenBytes)
                .set("rowBytes", layout.rowBytes)
                .set("scaleBytes", layout.scaleBytes)
                .set("manifestBytes", layout.manifestBytes)
                .set("choices", layout.choices)
                .set("slotBytes", layout.slotBytes)
                .set("rows", layout.rows)
                .set("scales", layout.scales)
                .set("results", layout.results)
                .set("stagingRows", layout.stagingRows)
                .set("stagingScales", layout.stagingScales)
                .set("returns", layout.returns)
                .set("manifests", layout.manifests)
                .set("ids", layout.ids)
                .set("weights", layout.weights)
                .set("sources", layout.sources)
                .set("lost", layout.lost)
                .set("counts", layout.counts);
    }

    private static long roles(RankPlacement placement, int rank) {
        return role("ALIVE", true)
                | role("DIRECT", placement.isDirect(rank))
                | role("NEIGHBOUR", placement.isNeighbour(rank))
                | role("GATEWAY", Arrays.binarySearch(placement.gateways, rank) >= 0)
                | role("RELAYED_SOURCE", Arrays.binarySearch(placement.relayedSources, rank) >= 0)
                | role("PUT_TARGET", Arrays.binarySearch(placement.putTargets, rank) >= 0);
    }

    private static long role(String name, boolean holds) {
        return holds ? TYPES.constant(name) : 0;
    }
}
