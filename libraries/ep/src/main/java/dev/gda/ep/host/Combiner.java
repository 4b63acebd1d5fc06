package dev.gda.ep.host;

import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.numeric.RowSum;
import dev.gda.ep.numeric.RowSums;
import dev.gda.ep.numeric.SumTerms;
import dev.gda.ep.round.CallKind;
import java.lang.foreign.MemorySegment;

/**
 * Brings results back and sums them. A token's owner reads a mapped rank's results where they lie; other ranks put
 * theirs in its returns. Nothing is added on the way, so the bits do not depend on how ranks are placed.
 */
final class Combiner {
    private final Exchange exchange;
    private final Router router;
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final SumTerms terms;
    private final RowSum sum;
    private final int[] firstReturn;

    Combiner(Exchange exchange, Router router) {
        this.exchange = exchange;
        this.router = router;
        layout = exchange.layout;
        placement = exchange.placement;
        int topK = layout.config.topK();
        terms = new SumTerms(layout.lowLatency ? topK : Math.min(topK, layout.ranks));
        sum = RowSums.of(layout.config.tokenType());
        firstReturn = new int[layout.buckets];
    }

    /** Returns how many rows the experts' results must have, up to the last that was received. */
    int resultRows(BufferSlot slot) {
        for (int local = layout.localBuckets - 1; local >= 0; local--) {
            int filled = filled(slot, local);
            if (filled > 0) {
                return local * layout.rowsPerBucket + filled;
            }
        }
        return 0;
    }

    boolean isInPlace(BufferSlot slot, MemorySegment results) {
        return results.isNative() && layout.holdsResultsAt(results.address() - slot.memory.address());
    }

    void send(BufferSlot slot, MemorySegment results) {
        long resultsAt = results.address() - slot.memory.address();
        if (!isInPlace(slot, results)) {
            resultsAt = layout.results;
            for (int local = 0; local < layout.localBuckets; local++) {
                long offset = (long) local * layout.rowsPerBucket * layout.tokenBytes;
                long bytes = filled(slot, local) * layout.tokenBytes;
                if (bytes > 0) {
                    MemorySegment.copy(results, offset, slot.memory, resultsAt + offset, bytes);
                }
            }
        }
        for (int source : placement.alive) {
            if (!placement.isDirect(source)) {
                returnResults(slot, source, resultsAt);
            }
        }
        exchange.announce(slot, CallKind.COMBINE, resultsAt);
    }

    void receive(BufferSlot slot, MemorySegment output) {
        exchange.awaitAnnounced(slot);
        for (int bucket = 1; bucket < layout.buckets; bucket++) {
            firstReturn[bucket] = firstReturn[bucket - 1] + slot.own.rowsIn(bucket - 1);
        }
        int tokens = slot.own.tokens();
        for (int token = 0; token < tokens; token++) {
            findTerms(slot, token);
            long offset = token * layout.tokenBytes;
            if (terms.count == 1 && terms.weights[0] == 1) {
                MemorySegment.copy(terms.memory[0], terms.offsets[0], output, offset, layout.tokenBytes);
            } else {
                sum.into(output, offset, terms, 0, layout.config.hidden());
            }
        }
        terms.clear();
        exchange.finish(slot.number);
        exchange.awaitFinished(slot); // the caller may now overwrite its results
    }

    private void returnResults(BufferSlot slot, int source, long resultsAt) {
        int firstOwn = placement.me * layout.localBuckets;
        long returned = 0;
        for (int bucket = 0; bucket < firstOwn + layout.localBuckets; bucket++) {
            int rows = slot.counts.rowsIn(bucket, source);
            if (bucket >= firstOwn) {
                long row = (long) layout.firstRow(bucket) + slot.counts.rowsBefore(bucket, source);
                exchange.put(
                        source,
                        slot.start + layout.returns + returned * layout.tokenBytes,
                        slot.start + resultsAt + row * layout.tokenBytes,
                        rows * layout.tokenBytes);
            }
            returned += rows;
        }
    }

    private void findTerms(BufferSlot slot, int token) {
        boolean weighted = layout.lowLatency;
        terms.clear();
        int choices = weighted ? router.validChoices(slot.own, token) : router.firstChoices(slot.own, token);
        for (; choices != 0; choices &= choices - 1) {
            int k = Integer.numberOfTrailingZeros(choices);
            int expert = slot.own.expert(token, k);
            int rank = layout.rankOf(expert);
            int order = weighted ? k : rank;

            float weight = weighted ? Float.intBitsToFloat(slot.own.weightBits(token, k)) : 1;
            if (placement.isDirect(rank)) {
                long offset =
                        slot.manifests[rank].resultsAt() + router.row(slot, placement.me, token, k) * layout.tokenBytes;
                terms.add(order, exchange.window(rank), slot.start + offset, weight);
            } else {
                long row = (long) firstReturn[layout.bucketOf(expert)] + slot.own.index(token, k);
                terms.add(order, slot.memory, layout.returns + row * layout.tokenBytes, weight);
            }
        }
    }

    private int filled(BufferSlot slot, int localBucket) {
        return slot.counts.rowsBefore(placement.me * layout.localBuckets + localBucket, layout.ranks);
    }
}
