package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;

/** What one round must give, worked out serially from all ranks' batches. */
record Reference(EpConfig config, List<Batch> batches, Set<Integer> masked) {
    /** A received row. The expert is local, and 0 in throughput mode. */
    record Row(int expert, int index, int source, int token) {}

    /** A result that adds to a token. In throughput mode the expert is its rank's first. */
    private record Term(int expert, float weight) {}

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

    Reference reweighted(long seed) {
        return new Reference(
                config,
                IntStream.range(0, batches.size())
                        .mapToObj(rank -> batches.get(rank).reweighted(seed + rank))
                        .toList(),
                masked);
    }

    List<Row> rowsOf(int rank) {
        List<Row> rows = new ArrayList<>();
        int width = byExpert() ? 1 : local(rank);
        for (int expert = 0; expert < local(rank); expert += width) {
            int index = 0;
            for (int source = 0; source < batches.size(); source++) {
                for (int token = 0; token < batches.get(source).count(); token++) {
                    if (chooses(source, token, first(rank) + expert, width)) {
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
            assertArrayEquals(
                    Batch.row(batch.scales(), row.token(), config.scaleBytes()), scalesOf(received, at), row::toString);
            float rowWeight = -0f;
            for (int k = 0; k < config.topK(); k++) {
                int id = batch.id(row.token(), k);
                boolean here = rankOf(id) == rank;
                rowWeight += id == first(rank) + row.expert() ? batch.weight(row.token(), k) : -0f;
                if (!byExpert()) {
                    assertEquals(here ? id - first(rank) : -1, received.localExpert(at, k));
                    assertEquals(here ? batch.weight(row.token(), k) : 0, received.weight(at, k));
                }
            }
            if (byExpert()) {
                assertEquals(rowWeight, received.rowWeight(at));
            }
        }
        if (config.packedByExpert()) {
            checkPacking(received, rank);
        }
        Batch own = batches.get(rank);
        int lostTokens = 0;
        for (int token = 0; token < own.count(); token++) {
            int lost = 0;
            for (int k = 0; k < config.topK(); k++) {
                lost |= masked.contains(rankOf(own.id(token, k))) ? 1 << k : 0;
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
            byte[] scales = scalesOf(received, at);
            for (int i = 0; i < config.hidden(); i++) {
                float value = element(received.rows(), scales, at, i);
                config.tokenType()
                        .set(results, (long) at * config.hidden() + i, expert(first(rank) + row.expert(), value));
            }
        }
    }

    void checkCombined(MemorySegment output, int rank) {
        checkCombined(output, rank, new int[batches.size()]);
    }

    void checkCombined(MemorySegment output, int rank, int[] hostOfRank) {
        Batch own = batches.get(rank);
        TokenType type = config.tokenType();
        long tokenBytes = (long) config.hidden() * type.bytes();
        MemorySegment expected = Batch.bytes(tokenBytes);
        for (int token = 0; token < own.count(); token++) {
            List<List<Term>> sums = termsOf(rank, token, hostOfRank);
            byte[] scales = Batch.row(own.scales(), token, config.scaleBytes());
            for (int i = 0; i < config.hidden(); i++) {
                float value = element(own.rows(), scales, token, i);
                type.set(
                        expected,
                        i,
                        add(sums, type, term -> round(type, expert(term.expert(), value)) * term.weight()));
            }
            assertArrayEquals(
                    Batch.row(expected, 0, tokenBytes), Batch.row(output, token, tokenBytes), "token " + token);
        }
    }

    /** Returns made-up gradients for this rank's rows, and junk between them. */
    float[] weightGradients(Received received, int rank) {
        int width = byExpert() ? 1 : config.topK();
        List<Row> rows = rowsOf(rank);
        float[] gradients = new float[rows.isEmpty() ? 0 : (place(received, rows.getLast()) + 1) * width];
        Arrays.fill(gradients, Float.NaN);
        for (Row row : rows) {
            for (int k = 0; k < width; k++) {
                gradients[place(received, row) * width + k] =
                        gradient(first(rank) + row.expert(), row.source(), row.token(), k);
            }
        }
        return gradients;
    }

    void checkWeightGradients(MemorySegment output, int rank, int[] hostOfRank) {
        Batch own = batches.get(rank);
        for (int choice = 0; choice < own.ids().length; choice++) {
            int token = choice / config.topK();
            int k = choice % config.topK();
            int id = own.id(token, k);
            float expected = !byExpert()
                    ? add(
                            termsOf(rank, token, hostOfRank),
                            TokenType.FLOAT,
                            term -> gradient(term.expert(), rank, token, k))
                    : id >= 0 && chooses(rank, token, id, 1) ? gradient(id, rank, token, 0) : 0;
            assertEquals(expected, TokenType.FLOAT.get(output, choice), "choice " + choice);
        }
    }

    /** Counts each of a rank's tokens once for every other host that has one of its experts. */
    int networkRows(int rank, int[] hostOfRank) {
        return IntStream.range(0, batches.get(rank).count())
                .map(token -> (int) IntStream.range(0, batches.size())
                        .filter(other -> chooses(rank, token, first(other), local(other)))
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
        for (int expert = 0; expert < local(rank); expert++) {
            int id = first(rank) + expert;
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
                return !masked.contains(source) && !masked.contains(rankOf(id));
            }
        }
        return false;
    }

    private int place(Received received, Row row) {
        return (byExpert() ? received.firstRow(row.expert()) : 0) + row.index();
    }

    private void checkPacking(Received received, int rank) {
        int row = 0;
        for (int expert = 0; expert < local(rank); expert++) {
            assertEquals(row, received.firstRow(expert));
            int end = row + received.counts().alignedExpertTokens(expert);
            for (row += received.counts().expertTokens(expert); row < end; row++) {
                assertArrayEquals(new byte[config.rowBytes()], Batch.row(received.rows(), row, config.rowBytes()));
                assertArrayEquals(new byte[config.scaleBytes()], scalesOf(received, row));
                assertEquals(0, TokenType.FLOAT.get(received.rowWeights(), row));
            }
        }
    }

    /** Finds a row's scales as the manual says, and sees that the view agrees. */
    private byte[] scalesOf(Received received, int row) {
        int matrixRows = Integer.MAX_VALUE;
        if (config.mode() == EpMode.LOW_LATENCY && !config.packedByExpert()) {
            matrixRows = Math.ceilDiv(batches.size() * config.maxTokens(), config.expertAlignment())
                    * config.expertAlignment();
        }
        long stride = received.scaleStride();
        assertEquals(0, stride % 4);
        byte[] scales = new byte[config.scaleBytes()];
        for (int i = 0; i < scales.length; i++) {
            long column = (long) (row / matrixRows) * (scales.length / 4) + i / 4;
            long at = config.columnMajorScales()
                    ? 4 * (column * stride + row % matrixRows) + i % 4
                    : (long) row * scales.length + i;
            assertEquals(at, received.scaleOffset(row, i));
            scales[i] = received.scales().get(JAVA_BYTE, at);
        }
        return scales;
    }

    /** Returns a token's terms in their order: those that it adds itself, and then those of each host that sums. */
    private List<List<Term>> termsOf(int rank, int token, int[] hostOfRank) {
        Batch own = batches.get(rank);
        List<Integer> hosts = IntStream.range(0, batches.size())
                .filter(other -> !masked.contains(other))
                .mapToObj(other -> hostOfRank[other])
                .distinct()
                .toList();
        List<List<Term>> sums = IntStream.rangeClosed(0, hosts.size())
                .<List<Term>>mapToObj(_ -> new ArrayList<>())
                .toList();
        for (int term = 0; term < (byExpert() ? config.topK() : batches.size()); term++) {
            int expert = byExpert() ? own.id(token, term) : first(term);
            if (expert >= 0 && chooses(rank, token, expert, byExpert() ? 1 : local(term))) {
                int host = hostOfRank[rankOf(expert)];
                int sum = config.sumWithinHost() && host != hostOfRank[rank] ? 1 + hosts.indexOf(host) : 0;
                sums.get(sum).add(new Term(expert, byExpert() ? own.weight(token, term) : 1));
            }
        }
        return sums;
    }

    private static float add(List<List<Term>> sums, TokenType type, Function<Term, Float> value) {
        float all = sums.stream().allMatch(List::isEmpty) ? 0 : -0f;
        for (int host = 0; host < sums.size(); host++) {
            float sum = -0f;
            for (Term term : sums.get(host)) {
                sum += value.apply(term);
            }
            all += host == 0 ? sum : round(type, sum);
        }
        return all;
    }

    private static float round(TokenType type, float value) {
        MemorySegment element = Batch.bytes(Float.BYTES);
        type.set(element, 0, value);
        return type.get(element, 0);
    }

    private float element(MemorySegment rows, byte[] scales, long row, int i) {
        if (config.opaqueRows()) {
            return rows.get(JAVA_BYTE, row * config.rowBytes() + i % config.rowBytes()) / 8f;
        }
        if (!config.fp8Dispatch()) {
            return config.tokenType().get(rows, row * config.hidden() + i);
        }
        float scale = config.scaleType() == ScaleType.UE8M0
                ? Math.scalb(1f, (scales[i / Fp8.BLOCK] & 0xff) - 127)
                : TokenType.FLOAT.get(MemorySegment.ofArray(scales), i / Fp8.BLOCK);
        return config.fp8Format().decode(rows.get(JAVA_BYTE, row * config.hidden() + i)) * scale;
    }

    private static float expert(int id, float value) {
        return value * (1.1f + id % 7 * 0.37f) - id * 0.01f;
    }

    private static float gradient(int expert, int source, int token, int k) {
        return expert(expert, 1.3f + source - 0.71f * token + 0.13f * k);
    }

    private boolean byExpert() {
        return config.mode() == EpMode.LOW_LATENCY || config.packedByExpert();
    }

    private int local(int rank) {
        return config.experts() / batches.size() + (rank < config.experts() % batches.size() ? 1 : 0);
    }

    private int first(int rank) {
        int first = 0;
        for (int earlier = 0; earlier < rank; earlier++) {
            first += local(earlier);
        }
        return first;
    }

    /** Returns -1 for no expert. */
    private int rankOf(int id) {
        int rank = -1;
        for (int rest = id; rest >= 0; rest -= local(rank)) {
            rank++;
        }
        return rank;
    }
}
