package dev.gda.ep.kernel;

import static dev.gda.ep.kernel.KernelSource.TYPES;

import dev.gda.api.failure.Cleanup;
import dev.gda.ep.EpConfig;
import dev.gda.ep.Fp8Format;
import dev.gda.ep.layout.Links;
import dev.gda.ep.layout.PackedLink;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.RoundPlan;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.layout.CValue;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** The kernel's private memory, as round.h declares it. */
final class KernelTables {
    private static final int QUAD = 16;

    final GpuBuffer memory;
    final long listBytes;

    KernelTables(Gpu gpu, RoundPlan plan) {
        WindowLayout layout = plan.layout;
        Links links = plan.links;
        MemorySegment peers = peersOf(plan).memory();
        MemorySegment ends = linksOf(plan).memory();
        MemorySegment hops = MemorySegment.ofArray(
                Stream.of(links.hops).flatMapToInt(Arrays::stream).toArray());
        listBytes = (peers.byteSize() + ends.byteSize() + hops.byteSize() + QUAD - 1) & -QUAD;
        CValue head = TYPES.create("KernelTables");
        setShape(head.field("shape"), plan)
                .set("linksAt", peers.byteSize())
                .set("hopsAt", peers.byteSize() + ends.byteSize());
        long signalled = (long) (links.down.length + links.up.length) * WindowLayout.SLOTS * Long.BYTES;
        long marks =
                2L * Math.ceilDiv(layout.config.maxTokens(), Integer.SIZE) * layout.manifest.groups * Integer.BYTES;
        memory = gpu.allocate(head.memory().byteSize() + listBytes + signalled + marks);
        try {
            long at = 0;
            for (MemorySegment part : List.of(head.memory(), peers, ends, hops)) {
                memory.slice(at, part.byteSize()).copyFrom(part);
                at += part.byteSize();
            }
        } catch (RuntimeException e) {
            throw Cleanup.after(e, memory::close);
        }
    }

    private static CValue peersOf(RoundPlan plan) {
        RankPlacement placement = plan.placement;
        int[] readers = plan.readersOfResults();
        CValue peers = TYPES.createArray("PeerRole", placement.ranks);
        for (int rank = 0; rank < placement.ranks; rank++) {
            peers.element(rank)
                    .set("firstExpert", plan.layout.owners.first(rank))
                    .set("experts", plan.layout.owners.count(rank));
        }
        for (int rank : placement.alive) {
            int sender = placement.sender(rank, placement.me);
            long roles = flag("ALIVE", true)
                    | flag("DIRECT", placement.isDirect(rank))
                    | flag("NEIGHBOUR", placement.isNeighbour(rank))
                    | flag(sender == rank ? "FIRST_HAND" : "SECOND_HAND", true)
                    | flag(
                            "GATEWAY",
                            !placement.isNeighbour(rank) && placement.sender(placement.me, rank) == placement.me)
                    | flag("ADJACENT", Arrays.binarySearch(plan.links.adjacent, rank) >= 0)
                    | flag("READER", Arrays.binarySearch(readers, rank) >= 0);
            peers.element(rank)
                    .set("roles", roles)
                    .set("peer", placement.peer(rank))
                    .set("host", placement.host(rank))
                    .set("sender", sender);
        }
        return peers;
    }

    private static CValue linksOf(RoundPlan plan) {
        int me = plan.placement.me;
        List<PackedLink> links = Stream.concat(Stream.of(plan.links.down), Stream.of(plan.links.up))
                .toList();
        CValue ends = TYPES.createArray("Link", links.size());
        for (int i = 0; i < links.size(); i++) {
            PackedLink link = links.get(i);
            int far = link.upper == me ? link.lower : link.upper;
            long traits = flag("CROSSES", link.crosses)
                    | flag("SUMMED", link.summed)
                    | flag("RETURNS_BY_ROW", link.returnsByRow)
                    | flag("ROWS_IN_PLACE", link.rowsInPlace)
                    | flag("RETURNS_IN_PLACE", link.returnsInPlace);
            CValue end = ends.element(i)
                    .set("source", link.source)
                    .set("far", far)
                    .set("tier", plan.links.tierOf(link))
                    .set("level", link.level)
                    .set("group", link.group)
                    .set("number", link.number)
                    .set("mostTerms", link.mostTerms)
                    .set("traits", traits);
            for (int slot = 0; slot < WindowLayout.SLOTS; slot++) {
                end.field("rows").element(slot).set(link.rowsAt(me, slot));
                end.field("farRows").element(slot).set(link.rowsAt(far, slot));
                end.field("returns").element(slot).set(link.returnsAt(me, slot));
                end.field("farReturns").element(slot).set(link.returnsAt(far, slot));
            }
        }
        return ends;
    }

    private static CValue setShape(CValue shape, RoundPlan plan) {
        WindowLayout layout = plan.layout;
        EpConfig config = layout.config;
        for (int tier = 0; tier <= Links.TIERS; tier++) {
            shape.field("firstFeeds").element(tier).set(plan.links.firstFeed(tier));
        }
        shape.set("me", plan.placement.me)
                .set("allMapped", plan.placement.allMapped)
                .set("downLinks", plan.links.down.length)
                .set("flags", plan.flags)
                .set("chunks", layout.chunks.count())
                .set("chunkTokens", layout.chunks.tokens())
                .set("span", layout.chunks.span());
        shape.set("experts", config.experts())
                .set("topK", config.topK())
                .set("hidden", config.hidden())
                .set("maxTokens", config.maxTokens())
                .set("expertAlignment", config.expertAlignment())
                .set("longReceivedIds", config.longIds())
                .set("packedByExpert", config.packedByExpert())
                .set("sumWithinHost", config.sumWithinHost())
                .set("fnuz", config.fp8Format() == Fp8Format.E4M3_FNUZ)
                .set("scaleType", KernelSource.codeOf(config.scaleType()))
                .set("type", KernelSource.codeOf(config.tokenType()));
        shape.set("groups", layout.manifest.groups)
                .set("linkGroups", layout.manifest.linkGroups)
                .set("summaryBytes", layout.manifest.summaryBytes)
                .set("chunkRows", layout.manifest.chunkRows)
                .set("chunkTerms", layout.manifest.chunkTerms)
                .set("choices", layout.manifest.choices)
                .set("combineWeights", layout.manifest.weights);
        return shape.set("byExpert", layout.byExpert)
                .set("ranks", layout.ranks)
                .set("buckets", layout.buckets)
                .set("bucketLevel", layout.bucketLevel())
                .set("mostExperts", layout.mostExperts)
                .set("fixedRows", layout.fixedRows)
                .set("tokenBytes", layout.tokenBytes)
                .set("rowBytes", layout.rowBytes)
                .set("scaleBytes", layout.scaleBytes)
                .set("packedScales", layout.packedScales)
                .set("packedBytes", layout.packedBytes)
                .set("scaleStride", layout.scaleStride)
                .set("manifestBytes", layout.manifestBytes)
                .set("slotBytes", layout.slotBytes)
                .set("rows", layout.rows)
                .set("scales", layout.scales)
                .set("results", layout.results)
                .set("stagedRows", layout.stagedRows)
                .set("stagedScales", layout.stagedScales)
                .set("gradients", layout.gradients)
                .set("manifests", layout.manifests)
                .set("ids", layout.ids)
                .set("weights", layout.weights)
                .set("rowWeights", layout.rowWeights)
                .set("rowChoices", layout.rowChoices)
                .set("sources", layout.sources)
                .set("lost", layout.lost)
                .set("counts", layout.counts);
    }

    private static long flag(String name, boolean holds) {
        return holds ? TYPES.constant(name) : 0;
    }
}
