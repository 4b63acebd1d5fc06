package dev.gda.server.transfer;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.PieceList;
import org.junit.jupiter.api.Test;

class RunningSetTest {
    @Test
    void anEmptyPieceDoesNotHideAnOverlap() {
        PieceList put = PieceList.of(new long[] {0, 0, 100, 5000, 5000, 0});

        assertThat(RunningSet.mayWrite(put, PieceList.of(99, 900, 10), true)).isTrue();
        assertThat(RunningSet.mayWrite(put, PieceList.of(900, 99, 10), false)).isTrue();
        assertThat(RunningSet.mayWrite(PieceList.of(99, 900, 10), put, true)).isTrue();
        assertThat(RunningSet.mayWrite(put, PieceList.of(100, 0, 10), true)).isFalse();
    }
}
