package dev.gda.cli.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import org.junit.jupiter.api.Test;

class CoreShareTest {
    @Test
    void aRankAloneKeepsTheJvmsDefaults() {
        assertThat(new CoreShare(1, 1).threadFlags(List.of())).isEmpty();
        assertThat(new CoreShare(1, 1).thresholdFlags()).isEmpty();
    }

    @Test
    void threadsFollowTheShareOfCores() {
        assertThat(new CoreShare(2, 16).threadFlags(List.of()))
                .containsExactly("-XX:CICompilerCount=8", "-XX:ParallelGCThreads=8");
        assertThat(new CoreShare(64, 16).threadFlags(List.of()))
                .containsExactly("-XX:CICompilerCount=2", "-XX:+UseSerialGC");
    }

    @Test
    void optimisingIsPutOffOnlyWithNoCoreToSpare() {
        assertThat(new CoreShare(8, 16).thresholdFlags()).isEmpty();
        assertThat(new CoreShare(9, 16).thresholdFlags()).isNotEmpty();
    }

    @Test
    void theUsersCollectorStands() {
        for (String flag : List.of("-XX:+UseZGC", "@flags")) {
            assertThat(new CoreShare(16, 16).threadFlags(List.of(flag))).containsExactly("-XX:CICompilerCount=2");
        }
    }
}
