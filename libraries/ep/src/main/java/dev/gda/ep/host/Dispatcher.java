package dev.gda.ep.host;

import dev.gda.api.os.Memmove;
import dev.gda.ep.EpConfig;
import dev.gda.ep.Fp8;
import dev.gda.ep.layout.RankPlacement;
import dev.gda.ep.layout.WindowLayout;
import dev.gda.ep.round.CallKind;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/**
 * Moves tokens to their experts. In throughput mode the counts go first, and whoever holds a token then writes it to
 * its places. In low-latency mode a source only leaves its tokens in a staging buffer on each host, and the receivers fetch them.
 */
final class Dispatcher {
    private final Exchange exchange;
    private final Router router;
    private final Labeller labeller;
    private final WindowLayout layout;
    private final RankPlacement placement;
    private final int topK;

    /** The neighbours to whose rows this one writes its relayed sources' tokens with puts. */
    private final int[] forwardTargets;

    // This rank's tokens as they travel: the caller's memory, or staging buffer 0. Kept only within a call.
    private MemorySegment rows = MemorySegment.NULL;
    private MemorySegment scales = MemorySegment.NULL;
    private int networkRows;

    Dispatcher(Exchange exchange, Router router) {
        this.exchange = exchange;
        this.router = router;
        layout = exchange.layout;
        placement = exchange.placement;
        labeller = new Labeller(layout, placement, router);
        topK = layout.config.topK();
        forwardTargets = Arrays.stream(placement.putTargets)
                .filter(placement::isNeighbour)
                .toArray();
    }

    /** Needs this rank's manifest. Scales are given if the tokens are FP8 already. */
    void send(BufferSlot slot, CallKind kind, MemorySegment tokens, @Nullable MemorySegment givenScales) {
        networkRows = 0;
        if (layout.lowLatency) {
            stage(slot, tokens, givenScales);
            relay(slot);
            exchange.announce(slot, kind, 0);
            return;
        }
        if (kind == CallKind.REPLAY && !placement.allMapped) {
            // The slot's last call may have ended with puts from staging buffer 0 on their way: ranks finish without
            // them.
            exchange.flush();
        }
        exchange.announce(slot, kind, 0);
        if (!placement.allMapped || (layout.config.fp8Dispatch() && givenScales == null)) {
            stage(slot, tokens, givenScales);
            rows = slot.stagedRows;
            scales = slot.stagedScales;
        } else {
            rows = tokens;
            scales = givenScales == null ? MemorySegment.NULL : givenScales;
        }
    }

    void receive(BufferSlot slot, CallKind kind) {
        try {
            exchange.awaitAnnounced(slot);
            if (kind == CallKind.DISPATCH) {
                router.placeRows(slot);
            }
            if (layout.lowLatency) {
                fetch(slot);
            } else {
                deliver(slot);
            }
        } finally {
            rows = MemorySegment.NULL;
            scales = MemorySegment.NULL;
        }
        if (kind == CallKind.DISPATCH) {
            labeller.label(slot);
        }
        exchange.finish(slot.number);
        if (!layout.lowLatency) {
            exchange.awaitFinished(slot);
        }
    }

    private void stage(BufferSlot slot, MemorySegment tokens, @Nullable MemorySegment givenScales) {
        EpConfig config = layout.config;
        int count = slot.own.tokens();
        if (config.fp8Dispatch() && givenScales == null) {
            Fp8.quantize(slot.stagedRows, slot.stagedScales, tokens, config.tokenType(), config.hidden(), count);
            return;
        }
        MemorySegment.copy(tokens, 0, slot.stagedRows, 0, count * layout.rowBytes);
        if (givenScales != null) {
            MemorySegment.copy(givenScales, 0, slot.stagedScales, 0, count * layout.scaleBytes);
        }
    }

    /** Sends each staged token once to every other host that wants it. Consecutive ones share a put. */
    private void relay(BufferSlot slot) {
        int tokens = slot.own.tokens();
        for (int gateway : placement.gateways) {
            for (int first = 0, end = 0; first < tokens; first = ++end) {
                while (end < tokens && goesToHostOf(slot.own, end, gateway)) {
                    end++;
                }
                long to = layout.stagingRow(placement.ownStagingAt(gateway), first);
                putRows(slot, gateway, layout.stagingRows, layout.stagingScales, to, first, end - first);
            }
        }
        slot.counts.set(WindowLayout.COUNT_NETWORK_ROWS, networkRows);
    }

    private void deliver(BufferSlot slot) {
        relay(slot);
        exchange.signalRelayed(slot, placement.gateways);
        putToPlaces(slot, placement.me, placement.putTargets);
        slot.counts.set(WindowLayout.COUNT_NETWORK_ROWS, networkRows);
        storeInPlaces(slot, placement.me, rows, scales);
        for (int relayed : placement.relayedSources) {
            exchange.awaitRelayed(slot, relayed);
            slot.manifests[relayed].loadChoices();
            putToPlaces(slot, relayed, forwardTargets);
            storeInPlaces(slot, relayed, slot.stagedRows, slot.stagedScales);
        }
    }

    private void putToPlaces(BufferSlot slot, int source, int[] targets) {
        Manifest manifest = slot.manifests[source];
        int tokens = manifest.tokens();
        for (int rank : targets) {
            int row = slot.counts.rowsBefore(rank, source);
            for (int first = 0, end = 0; first < tokens; first = ++end) {
                while (end < tokens && goesTo(manifest, end, rank)) {
                    end++;
                }
                long from = layout.stagingRow(placement.staging(source), first);
                putRows(slot, rank, layout.rows, layout.scales, row, from, end - first);
                row += end - first;
            }
            exchange.ring();
        }
    }

    /** Goes token by token, so that each is read from memory only once. */
    private void storeInPlaces(BufferSlot slot, int source, MemorySegment fromRows, MemorySegment fromScales) {
        int tokens = slot.manifests[source].tokens();
        for (int token = 0; token < tokens; token++) {
            storeToken(slot, source, token, fromRows, fromScales);
        }
    }

    private void storeToken(BufferSlot slot, int source, int token, MemorySegment fromRows, MemorySegment fromScales) {
        long from = layout.stagingRow(placement.staging(source), token);
        for (int choices = router.firstChoices(slot.manifests[source], token); choices != 0; choices &= choices - 1) {
            int k = Integer.numberOfTrailingZeros(choices);
            int rank = layout.rankOf(slot.manifests[source].expert(token, k));
            if (placement.isDirect(rank)) {
                long row = router.row(slot, source, token, k);
                MemorySegment window = exchange.window(rank);
                long place = slot.start + layout.rows + row * layout.rowBytes;
                Memmove.copyOut(fromRows, from * layout.rowBytes, window, place, layout.rowBytes);
                if (layout.scaleBytes > 0) {
                    long to = slot.start + layout.scales + row * layout.scaleBytes;
                    MemorySegment.copy(fromScales, from * layout.scaleBytes, window, to, layout.scaleBytes);
                }
            }
        }
    }

    private void fetch(BufferSlot slot) {
        if (placement.gateways.length > 0) {
            // A source's signal vouches for its rows only at the gateway, so the gateway passes that on.
            exchange.signalRelayed(slot, placement.neighbours);
            for (int neighbour : placement.neighbours) {
                exchange.awaitRelayed(slot, neighbour);
            }
        }
        for (int source : placement.alive) {
            slot.manifests[source].loadChoices();
            int tokens = slot.manifests[source].tokens();
            for (int token = 0; token < tokens; token++) {
                fetchToken(slot, source, token);
            }
        }
        exchange.flush();
    }

    private void fetchToken(BufferSlot slot, int source, int token) {
        int holder = placement.holder(source);
        long from = layout.stagingRow(placement.staging(source), token);
        for (int choices = router.localChoices(slot.manifests[source], token); choices != 0; choices &= choices - 1) {
            int row = router.row(slot, source, token, Integer.numberOfTrailingZeros(choices));
            getRow(holder, slot.start + layout.rows, row, slot.start + layout.stagingRows, from, layout.rowBytes);
            getRow(holder, slot.start + layout.scales, row, slot.start + layout.stagingScales, from, layout.scaleBytes);
        }
    }

    private void getRow(int holder, long area, long row, long stagingBuffers, long stagingRow, long bytes) {
        exchange.get(holder, area + row * bytes, stagingBuffers + stagingRow * bytes, bytes);
    }

    /** Puts rows of the staging buffers, with their scales, into a rank's areas. */
    private void putRows(BufferSlot slot, int rank, long rowArea, long scaleArea, long to, long from, int count) {
        long bytes = layout.rowBytes;
        exchange.put(
                rank, slot.start + rowArea + to * bytes, slot.start + layout.stagingRows + from * bytes, count * bytes);
        bytes = layout.scaleBytes;
        exchange.put(
                rank,
                slot.start + scaleArea + to * bytes,
                slot.start + layout.stagingScales + from * bytes,
                count * bytes);
        networkRows += placement.isNeighbour(rank) ? 0 : count;
    }

    private boolean goesTo(Manifest manifest, int token, int rank) {
        for (int k = 0; k < topK; k++) {
            if (layout.rankOf(manifest.expert(token, k)) == rank) {
                return true;
            }
        }
        return false;
    }

    private boolean goesToHostOf(Manifest manifest, int token, int rank) {
        for (int k = 0; k < topK; k++) {
            int expert = manifest.expert(token, k);
            if (expert >= 0 && placement.areNeighbours(layout.rankOf(expert), rank)) {
                return true;
            }
        }
        return false;
    }
}
