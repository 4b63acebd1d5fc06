package dev.gda.cli.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CoreShareTest {
    private static final String PROFILE = "-XX:Tier3DelayOn=10000";

    @Test
    void aRankAloneKeepsTheJvmsDefaults() {
        assertThat(new CoreShare(1, 1, Map.of()).threadFlags(List.of())).isEmpty();
        assertThat(new CoreShare(1, 1, Map.of()).thresholdFlags()).isEmpty();
    }

    @Test
    void threadsFollowTheShareOfCores() {
        assertThat(new CoreShare(2, 16, Map.of()).threadFlags(List.of()))
                .containsExactly("-XX:CICompilerCount=8", PROFILE, "-XX:ParallelGCThreads=8");
        assertThat(new CoreShare(64, 16, Map.of()).threadFlags(List.of()))
                .containsExactly("-XX:CICompilerCount=2", PROFILE, "-XX:+UseSerialGC");
    }

    @Test
    void optimisingIsPutOffOnlyWithNoCoreToSpare() {
        assertThat(new CoreShare(8, 16, Map.of()).thresholdFlags()).isEmpty();
        assertThat(new CoreShare(9, 16, Map.of()).thresholdFlags()).isNotEmpty();
    }

    @Test
    void flagsInTheEnvironmentStand() {
        CoreShare share = new CoreShare(16, 16, Map.of("JAVA_TOOL_OPTIONS", "-XX:CICompilerCount=4 -XX:+UseG1GC"));
        assertThat(share.threadFlags(List.of())).containsExactly(PROFILE);
        assertThat(share.thresholdFlags()).hasSize(3);
    }

    @Test
    void theUsersCollectorStands() {
        for (String flag : List.of("-XX:+UseZGC", "-XX:+AggressiveHeap", "@flags")) {
            assertThat(new CoreShare(16, 16, Map.of()).threadFlags(List.of(flag)))
                    .containsExactly("-XX:CICompilerCount=2", PROFILE);
        }
    }
}
