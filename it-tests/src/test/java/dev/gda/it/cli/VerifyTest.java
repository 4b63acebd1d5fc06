package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.Provider;
import dev.gda.it.cli.Command.Result;
import dev.gda.mux.Providers;
import dev.gda.testing.ExhaustiveOnly;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** {@code gda verify}. {@link ScriptTest} runs it from the archive. */
class VerifyTest {
    /** One case from each of three groups. */
    private static final String CASES = " aDeferredBatchRingsOnce receiveKeepsToItsLimit aMarkCompletesWithoutAWait";

    @TempDir
    Path folder;

    @Test
    void aNicThatFailsPostsFailsTheirGroupsAndTheReportTellsAllButSecrets() {
        Result result = verify("--provider sim-mlx5 -Dmy.token=sesame aFencedPut receiveKeepsToItsLimit")
                .env("GDA_SIM_FAULT_AFTER", 9)
                .env("GDA_SECRET", "hunter2")
                .run();
        assertThat(result.out())
                .containsPattern("sim-mlx5 +Order +FAILED +0 passed, 2 failed")
                .containsPattern("sim-mlx5 +Messages +ok +1 passed, 0 failed");
        assertThat(result.status()).isOne();
        assertThat(folder.resolve("report"))
                .content()
                .contains("Java " + Runtime.version(), "DEVICE sim0: inline", "GDA_SIM_FAULT_AFTER=9", "\tat ")
                .contains("FAILED Order.aFencedPut", "SUCCESSFUL Messages.receiveKeepsToItsLimit")
                .doesNotContain("hunter2", "sesame");
    }

    @ExhaustiveOnly
    @Test
    void withNoNameEveryProviderThatHasADeviceRuns() {
        assertThat(verify("aDeferredBatchRingsOnce").run().succeeded().out())
                .containsPattern("shm +Order +ok")
                .containsPattern("sim-ionic +Order +ok");
    }

    @FullMatrixOnly
    @Test
    void aDeviceThatFailsItsSelfTestFailsTheCommand() {
        Result broken = verify((Matrix.EXHAUSTIVE ? "" : "--provider sim-bnxt ") + "aDeferredBatchRingsOnce")
                .env("GDA_SIM_BROKEN", "on")
                .run();
        assertThat(broken.out()).containsPattern("sim-bnxt +devices +FAILED .*self-test");
        assertThat(broken.status()).isOne();
    }

    @FullMatrixOnly
    @Test
    void whatIsNamedMustBeThere() {
        Result result = verify("--provider verbs,nothing,shm NoSuchCase")
                .env("GDA_DEVICES", "none")
                .run();
        assertThat(result.out())
                .containsPattern("verbs +devices +FAILED")
                .containsPattern("nothing +devices +FAILED +There is no such provider")
                .containsPattern("shm +cases +FAILED +None ran");
        assertThat(result.status()).isOne();
    }

    @FullMatrixOnly
    @Test
    void aCrashCostsOneCaseAndIsInTheReport() throws IOException {
        assertOneCaseEnds("-Dfault=crash", "the JVM crashed", "SIGSEGV");
    }

    @FullMatrixOnly
    @Test
    void aHangCostsOneCaseAndItsStackIsInTheReport() throws IOException {
        assertOneCaseEnds("-Dfault=hang --limit 15s", "no end within the time limit", "Full thread dump");
    }

    private void assertOneCaseEnds(String options, String reason, String evidence) throws IOException {
        Path services = Files.createDirectories(folder.resolve("provider/META-INF/services"));
        Files.writeString(services.resolve(Provider.class.getName()), Faulty.class.getName());
        Result result =
                verify("--provider faulty -cp provider " + options + CASES).run();
        assertThat(result.lines())
                .filteredOn(line -> line.matches("faulty +[A-Z].*"))
                .map(line -> line.split(" +")[2])
                .containsExactly("ok", "FAILED", "ok");
        assertThat(result.out()).contains(reason);
        assertThat(result.status()).isOne();
        assertThat(folder.resolve("report")).content().contains(evidence, "Faulty.open");
    }

    private Command verify(String words) {
        return Command.gda(Stream.of(("verify --report report -J-XX:TieredStopAtLevel=1 " + words).split(" "))
                        .toArray())
                .in(folder);
    }

    /** Shared memory, but the second case of a JVM crashes it or hangs. */
    public static final class Faulty implements Provider {
        private static final AtomicInteger OPENED = new AtomicInteger();

        @Override
        public String name() {
            return "faulty";
        }

        @Override
        public int priority() {
            return ONLY_BY_NAME;
        }

        @Override
        public boolean crossesHosts() {
            return false;
        }

        @Override
        public List<String> devices(Settings settings) {
            return List.of("faulty0");
        }

        @Override
        public Device open(String device, Settings settings) {
            if (OPENED.incrementAndGet() == 3) {
                while (System.getProperty("fault").equals("hang")) {
                    LockSupport.park();
                }
                Libc.call("strlen", 8);
            }
            return Providers.load().open(settings.toBuilder().provider("shm").build());
        }
    }
}
