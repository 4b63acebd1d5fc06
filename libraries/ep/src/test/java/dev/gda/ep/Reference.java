package dev.gda.ep;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;

/** What one round must give, worked out serially from all ranks' batches. */
record Reference(EpConfig config, List<Batch> batches, Set<Integer> masked) {
    /** A received row. The expert is local, and 0 in throughput mode. */
    record Row(int expert, int index, int source, int token) {}

    static Reference random(EpConfig config, int ranks, long seed, Set<Integer> masked) {
        return new Reference(
                config,
                IntStream.range(0, ranks)
                        .mapToObj(rank -> Batch.random(config, seed, rank))
                        .toList(),
                masked);
    }

    Reference rerolled(long seed) {
        return new Reference(
                config,
                IntStream.range(0, batches.size())
                        .mapToObj(rank -> batches.get(rank).rerolled(seed + rank))
                        .toList(),
                masked);
    }

    List<Row> rowsOf(int rank) {
        List<Row> rows = new ArrayList<>();
        int width = lowLatency() ? 1 : local();
        for (int expert = 0; expert < local(); expert += width) {
            int index = 0;
            for (int source = 0; source < batches.size(); source++) {
                for (int token = 0; token < batches.get(source).count(); token++) {
                    if (chooses(source, token, rank * local() + expert, width)) {
                        rows.add(new Row(expert, index++, source, token));
                    }
                }
            }
        }
        return rows;
    }

    void checkReceived(Received received, int rank) {
        List<Row> rows = rowsOf(rank);
        checkCounts(received.counts(), rank, rows);
        for (Row row : rows) {
            int at = place(received, row);
            Batch batch = batches.get(row.source());
            assertEquals(row, new Row(row.expert(), row.index(), received.sourceRank(at), received.sourceToken(at)));
            long bytes = batch.rows().byteSize() / batch.count();
            assertArrayEquals(
                    Batch.row(batch.rows(), row.token(), bytes), Batch.row(received.rows(), at, bytes), row::toString);
            bytes = batch.scales().byteSize() / batch.count();
            assertArrayEquals(
                    Batch.row(batch.scales(), row.token(), bytes),
                    Batch.row(received.scales(), at, bytes),
                    row::toString);
            for (int k = 0; k < config.topK() && !lowLatency(); k++) {
                int id = batch.id(row.token(), k);
                boolean here = Math.floorDiv(id, local()) == rank;
                assertEquals(here ? id % local() : -1, received.localExpert(at, k));
                assertEquals(here ? batch.weight(row.token(), k) : 0, received.weight(at, k));
            }
        }
        Batch own = batches.get(rank);
        int lostTokens = 0;
        for (int token = 0; token < own.count(); token++) {
            int lost = 0;
            for (int k = 0; k < config.topK(); k++) {
                lost |= masked.contains(Math.floorDiv(own.id(token, k), local())) ? 1 << k : 0;
            }
            assertEquals(lost, received.lostChoices(token));
            lostTokens += lost == 0 ? 0 : 1;
        }
        assertEquals(lostTokens, received.counts().lostTokens());
    }

    /** Runs this rank's experts on what really arrived. {@code results} may be the rows themselves. */
    void runExperts(Received received, int rank, MemorySegment results) {
        for (Row row : rowsOf(rank)) {
            int at = place(received, row);
            for (int i = 0; i < config.hidden(); i++) {
                float value = element(received.rows(), received.scales(), at, i);
                config.tokenType()
                        .set(results, (long) at * config.hidden() + i, expert(rank * local() + row.expert(), value));
            }
        }
    }

    void checkCombined(MemorySegment output, int rank) {
        Batch own = batches.get(rank);
        TokenType type = config.tokenType();
        long tokenBytes = (long) config.hidden() * type.bytes();
        MemorySegment expected = Batch.bytes(tokenBytes);
        for (int token = 0; token < own.count(); token++) {
            List<Integer> experts = new ArrayList<>();
            List<Float> weights = new ArrayList<>();
            for (int term = 0; term < (lowLatency() ? config.topK() : batches.size()); term++) {
                int first = lowLatency() ? own.id(token, term) : term * local();
                if (first >= 0 && chooses(rank, token, first, lowLatency() ? 1 : local())) {
                    experts.add(first);
                    weights.add(lowLatency() ? own.weight(token, term) : 1);
                }
            }
            for (int i = 0; i < config.hidden(); i++) {
                float sum = 0;
                for (int term = 0; term < experts.size(); term++) {
                    type.set(expected, i, expert(experts.get(term), element(own.rows(), own.scales(), token, i)));
                    float product = type.get(expected, i) * weights.get(term);
                    sum = term == 0 ? product : sum + product;
                }
                type.set(expected, i, sum);
            }
            assertArrayEquals(
                    Batch.row(expected, 0, tokenBytes), Batch.row(output, token, tokenBytes), "token " + token);
        }
    }

    /** Counts each of a rank's tokens once for every other host that has one of its experts. */
    int networkRows(int rank, int[] hostOfRank) {
        return IntStream.range(0, batches.get(rank).count())
                .map(token -> (int) IntStream.range(0, batches.size())
                        .filter(other -> chooses(rank, token, other * local(), local()))
                        .map(other -> hostOfRank[other])
                        .filter(host -> host != hostOfRank[rank])
                        .distinct()
                        .count())
                .sum();
    }

    private void checkCounts(TokenCounts counts, int rank, List<Row> rows) {
        assertEquals(batches.get(rank).count(), counts.tokens());
        assertEquals(rows.size(), counts.receivedRows());
        for (int other = 0; other < batches.size(); other++) {
            int peer = other;
            assertEquals(rows.stream().filter(row -> row.source() == peer).count(), counts.rowsFrom(peer));
            assertEquals(
                    rowsOf(peer).stream().filter(row -> row.source() == rank).count(), counts.rowsTo(peer));
        }
        for (int expert = 0; expert < local(); expert++) {
            int id = rank * local() + expert;
            long tokens = rows.stream()
                    .map(row -> List.of(row.source(), row.token()))
                    .distinct()
                    .filter(token -> chooses(token.get(0), token.get(1), id, 1))
                    .count();
            assertEquals(tokens, counts.expertTokens(expert));
            assertEquals(tokens + Math.floorMod(-tokens, config.expertAlignment()), counts.alignedExpertTokens(expert));
        }
    }

    private boolean chooses(int source, int token, int firstExpert, int experts) {
        for (int k = 0; k < config.topK(); k++) {
            int id = batches.get(source).id(token, k);
            if (id >= firstExpert && id < firstExpert + experts) {
                return !masked.contains(source) && !masked.contains(id / local());
            }
        }
        return false;
    }

    private int place(Received received, Row row) {
        return (lowLatency() ? received.firstRow(row.expert()) : 0) + row.index();
    }

    private float element(MemorySegment rows, MemorySegment scales, long row, int i) {
        return config.fp8Dispatch()
                ? Fp8.get(rows, scales, config.hidden(), row, i)
                : config.tokenType().get(rows, row * config.hidden() + i);
    }

    private static float expert(int id, float value) {
        return value * (1.1f + id % 7 * 0.37f) - id * 0.01f;
    }

    private boolean lowLatency() {
        return config.mode() == EpMode.LOW_LATENCY;
    }

    private int local() {
        return config.experts() / batches.size();
    }
}
