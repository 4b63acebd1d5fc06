package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import dev.gda.testing.FakeVerbs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.RegisterExtension;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A NIC that cannot be driven directly: naming its provider says why, and {@code auto} uses verbs. */
class FallBackToVerbsTest {
    /** The ConnectX makes ordinary queues only. There are no calls for the other families, as in stock rdma-core. */
    @RegisterExtension
    final FakeVerbs fake = new FakeVerbs("""
            long connectx;
            _Bool mlx5dv_is_supported(void *device) { return connectx; }
            void *mlx5dv_create_qp(void) { return errno = EOPNOTSUPP, NULL; }
            int mlx5dv_init_obj(void) { return misuse(); }
            """);

    /** The device has been renamed, so only its PCI vendor tells its family. */
    @ParameterizedTest
    @CsvSource({"bnxt, 0x14e4, Broadcom's own libbnxt_re", "ionic, 0x1dd8, libionic of AMD's AINIC"})
    void withoutTheVendorsCalls(String family, String vendor, String needed, @TempDir Path sysfs) throws IOException {
        Files.writeString(
                Files.createDirectories(sysfs.resolve("fake_0/device")).resolve("vendor"), vendor + "\n");
        fake.setSysfs(sysfs);
        assertFallsBack(family, "Stock rdma-core will not do", needed);
    }

    @ParameterizedTest
    @ValueSource(strings = {"mlx5", "bnxt", "ionic"})
    void onAnotherVendorsNic(String family) {
        assertFallsBack(family, "[fake_0], is a " + family + " NIC");
    }

    @Test
    void whenTheSelfTestFails() {
        fake.set("connectx", 1);
        assertFallsBack("mlx5", "failed its loop-back self-test", "(errno 95)");
    }

    @ParameterizedTest
    @CsvSource({"mlx5, aarch64", "bnxt, ppc64le", "ionic, riscv64"})
    void onAProcessorWithWeakFences(String family, String processor) {
        String real = System.setProperty("os.arch", processor);
        try {
            assertFallsBack(family, "On " + processor + ", Java has no fence strong enough", "verbs");
        } finally {
            System.setProperty("os.arch", real);
        }
    }

    private void assertFallsBack(String family, String... words) {
        Providers network = Providers.of(
                Providers.load().all().stream().filter(Provider::crossesHosts).toList());
        assertThatThrownBy(() -> network.open(settings(family)))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll(words);
        assertThat(network.candidates(settings("auto")).stream().map(Provider::name))
                .containsSubsequence(family, "verbs");
        try (Device device = network.open(settings("auto"))) {
            assertThat(device.provider()).isEqualTo("verbs");
        }
    }

    private Settings settings(String provider) {
        Settings.Builder builder = Settings.builder().environment(Map.of()).provider(provider);
        for (String library : new String[] {"rdma", "mlx5", "bnxt", "ionic"}) {
            builder.set(library + ".library", fake.path());
        }
        return builder.build();
    }
}
