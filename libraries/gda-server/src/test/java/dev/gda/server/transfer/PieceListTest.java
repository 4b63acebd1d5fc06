package dev.gda.server.transfer;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class PieceListTest {
    @Test
    void anEmptyPieceDoesNotHideAnOverlap() {
        PieceList put = PieceList.of(new long[] {0, 0, 100, 5000, 5000, 0});

        assertThat(put.mayWrite(PieceList.of(99, 900, 10), true)).isTrue();
        assertThat(put.mayWrite(PieceList.of(900, 99, 10), false)).isTrue();
        assertThat(PieceList.of(99, 900, 10).mayWrite(put, true)).isTrue();
        assertThat(put.mayWrite(PieceList.of(100, 0, 10), true)).isFalse();
    }
}
