package dev.gda.ep;

import java.lang.foreign.MemorySegment;

/**
 * Brings results back and sums them. A token's owner reads a mapped rank's results where they lie; other ranks put
 * theirs in its returns. Nothing is added on the way, so the bits do not depend on how ranks are placed.
 */
final class Combiner {
    private final Exchange exchange;
    private final Router router;
    private final Layout layout;
    private final Placement placement;
    private final Rows terms;
    private final Sum sum;
    private final int[] firstReturn;

    Combiner(Exchange exchange, Router router) {
        this.exchange = exchange;
        this.router = router;
        layout = exchange.layout;
        placement = exchange.placement;
        int topK = layout.config.topK();
        terms = new Rows(layout.config.lowLatency() ? topK : Math.min(topK, layout.ranks));
        sum = Sum.of(layout.config.tokenType());
        firstReturn = new int[layout.buckets];
    }

    /** Returns how many rows the experts' results must have, up to the last that was received. */
    int resultRows(Slot slot) {
        for (int local = layout.localBuckets - 1; local >= 0; local--) {
            int filled = filled(slot, local);
            if (filled > 0) {
                return local * layout.rowsPerBucket + filled;
            }
        }
        return 0;
    }

    boolean isInPlace(Slot slot, MemorySegment results) {
        return results.isNative() && layout.holdsResultsAt(results.address() - slot.memory.address());
    }

    void send(Slot slot, MemorySegment results) {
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
                giveBack(slot, source, resultsAt);
            }
        }
        exchange.announce(slot, Call.COMBINE, resultsAt);
    }

    void receive(Slot slot, MemorySegment output) {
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

    private void giveBack(Slot slot, int source, long resultsAt) {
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

    private void findTerms(Slot slot, int token) {
        boolean weighted = layout.config.lowLatency();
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

    private int filled(Slot slot, int localBucket) {
        return slot.counts.rowsBefore(placement.me * layout.localBuckets + localBucket, layout.ranks);
    }
}
