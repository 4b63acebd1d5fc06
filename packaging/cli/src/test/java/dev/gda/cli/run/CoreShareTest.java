package dev.gda.cli.run;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class CoreShareTest {
    private static final String PROFILE = "-XX:Tier3DelayOn=10000";

    @Test
    void aRankAloneKeepsTheJvmsDefaults() {
        assertThat(new CoreShare(1, 1, Map.of()).flags(List.of())).isEmpty();
    }

    @Test
    void threadsFollowTheShareOfCores() {
        assertThat(new CoreShare(2, 16, Map.of()).threadFlags(List.of()))
                .containsExactly("-XX:CICompilerCount=8", PROFILE, "-XX:ParallelGCThreads=8");
        assertThat(new CoreShare(64, 16, Map.of()).threadFlags(List.of()))
                .containsExactly("-XX:CICompilerCount=2", PROFILE, "-XX:+UseSerialGC");
    }

    @Test
    void optimisingIsPutOffOnlyWhereTheCompilersLackCores() {
        assertThat(new CoreShare(5, 16, Map.of()).compilerFlags()).isEmpty();
        assertThat(new CoreShare(6, 16, Map.of()).compilerFlags()).isNotEmpty();
    }

    @Test
    void flagsInTheEnvironmentStand() {
        CoreShare share = new CoreShare(
                16, 16, Map.of("JAVA_TOOL_OPTIONS", "-XX:CICompilerCount=4 -XX:+UseG1GC -XX:Tier4CompileThreshold=9"));
        assertThat(share.threadFlags(List.of())).containsExactly(PROFILE);
        assertThat(share.compilerFlags()).isNotEmpty().noneMatch(flag -> flag.contains("Tier4CompileThreshold"));
    }

    @Test
    void compileCommandsAddUp() {
        assertThat(new CoreShare(16, 16, Map.of("JAVA_TOOL_OPTIONS", "-XX:CompileCommand=exclude,A::b"))
                        .compilerFlags())
                .isEqualTo(new CoreShare(16, 16, Map.of()).compilerFlags());
    }

    /** The JVM says nothing of a name that matches no method. */
    @Test
    void theMethodsThatAreCompiledOnceExist() throws ClassNotFoundException {
        for (String pattern : CoreShare.COMPILED_ONCE) {
            String[] parts = pattern.split("::");
            assertThat(Class.forName(parts[0]).getDeclaredMethods())
                    .as(pattern)
                    .anyMatch(method -> parts[1].equals("*") || parts[1].equals(method.getName()));
        }
    }

    @Test
    void theUsersCollectorStands() {
        for (String flag : List.of("-XX:+UseZGC", "-XX:+AggressiveHeap", "@flags")) {
            assertThat(new CoreShare(16, 16, Map.of()).threadFlags(List.of(flag)))
                    .containsExactly("-XX:CICompilerCount=2", PROFILE);
        }
    }
}
