package dev.gda.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;

import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PieceListTest {
    private static final int PAGE = 512;

    /** Round the largest page and the longest run that fit in one word. */
    @ParameterizedTest
    @CsvSource({"9000, 1", "9000, 4094", "9000, 4095", "9000, 4097", "67108863, 3", "67108864, 3", "2147483647, 3"})
    void pagesKeepTheirPlacesAndMerge(int lone, int run) {
        int[] dest = IntStream.concat(IntStream.range(7, 7 + run), IntStream.of(lone, 0))
                .toArray();
        int[] source = IntStream.concat(IntStream.range(2, 2 + run), IntStream.of(1, lone))
                .toArray();
        PieceList list = PieceList.ofPages(PAGE, dest, source);
        long far = (long) lone * PAGE;

        assertThat(IntStream.range(0, list.count())
                        .mapToObj(at -> List.of(list.dest(at), list.source(at), list.length(at))))
                .containsExactly(
                        List.of(7L * PAGE, 2L * PAGE, (long) run * PAGE),
                        List.of(far, (long) PAGE, (long) PAGE),
                        List.of(0L, far, (long) PAGE));
        assertThat(list.bytes()).isEqualTo((run + 2L) * PAGE);
        assertThat(list.isWithin(far + PAGE, far + PAGE)).isTrue();
        assertThatIndexOutOfBoundsException()
                .isThrownBy(() -> list.requireWithin(far + PAGE, far))
                .withMessageStartingWith("Piece " + (run + 1) + ",");
    }
}
