package dev.gda.api;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.gda.api.spi.SettingSource;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class SettingsTest {
    /** Stands for the modules on the path. */
    public static final class Declared implements SettingSource {
        @Override
        public List<Setting<?>> settings() {
            return Stream.of("proxy.spin", "rdma.gid.index", "sim.nics", "host")
                    .<Setting<?>>map(name -> Setting.text(name, ""))
                    .toList();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"host", "sim.nics", "absent.library", "mynic.depth"})
    void aNameThatIsDeclaredOrBelongsToAnAbsentModuleIsTaken(String name) {
        assertThat(Settings.builder().set(name, "x").build().get(Setting.text(name, "")))
                .isEqualTo("x");
    }

    @ParameterizedTest
    @CsvSource({
        "65536, 65536",
        "512K, 524288",
        "256M, 268435456",
        "256MiB, 268435456",
        "' 256 mb ', 268435456",
        "1.5g, 1610612736",
        ".5k, 512",
        "5G, 5368709120",
        "2TiB, 2199023255552",
        "0.1k, 103"
    })
    void sizes(String text, long bytes) {
        assertThat(with("GDA_HEAP", text).get(Settings.HEAP)).isEqualTo(bytes);
    }

    @ParameterizedTest
    @CsvSource({
        "30s, PT30S",
        "30, PT30S",
        "' 500 MS', PT0.5S",
        "1.5m, PT1M30S",
        "2 hours, PT2H",
        "7us, PT0.000007S",
        "OFF, PT0S",
        "0, PT0S",
        "0.1ns, PT0.000000001S"
    })
    void times(String text, Duration time) {
        assertThat(with("GDA_LIVENESS", text).get(Settings.LIVENESS)).isEqualTo(time);
    }

    @ParameterizedTest
    @CsvSource({"1, true", "' Yes', true", "ON, true", "true, true", "0, false", "no, false", "Off, false"})
    void switches(String text, boolean on) {
        assertThat(with("GDA_PROXY", text).get(Settings.PROXY)).isEqualTo(on);
    }

    @ParameterizedTest
    @CsvSource({
        "timout, timeout",
        "gda.heap, heap",
        "GDA_PROXY_SPIN, proxy.spin",
        "rdma.gid_index, rdma.gid.index",
        "sim.nic, sim.nics",
        "smi.nics, sim.nics",
        "sim.count, sim.nics",
        "heapsize, heap"
    })
    void aMisspeltNameIsRefusedWithTheRightOne(String typed, String meant) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Settings.builder().set(typed, "1"))
                .withMessageContaining("The nearest is '" + meant + "'");
    }

    @Test
    void onlyNearMissesInTheEnvironmentGetAWarning() {
        assertThat(new SettingNames(List.of(Settings.TIMEOUT, Settings.PROVIDER, Settings.HEAP))
                        .nearMisses(
                                List.of(
                                        "GDA_TIMEOUT",
                                        "GDA_PROVIDERS",
                                        "GDA_SECRET",
                                        "GDA_CLASSPATH",
                                        "GDA_MYNIC_DEPTH",
                                        "GDA_PORT",
                                        "HEAT"),
                                List.of("gda.heap", "gda.proxy_spin", "gda.test.seed", "stall")))
                .containsExactly(
                        "GDA_PROVIDERS is not used. Did you mean GDA_PROVIDER?",
                        "-Dgda.proxy_spin is not used. Did you mean -Dgda.proxy.spin?");
    }

    @Test
    void providersIgnoreCaseAndSpacesWhateverTheLocale() {
        Locale usual = Locale.getDefault();
        Locale.setDefault(Locale.forLanguageTag("tr"));
        try {
            assertThat(with("GDA_PROVIDER", " SHM , IONIC,").get(Settings.PROVIDER))
                    .containsExactly("shm", "ionic");
            assertThat(with("GDA_PROVIDER", "Auto").get(Settings.PROVIDER)).isEmpty();
        } finally {
            Locale.setDefault(usual);
        }
    }

    @ParameterizedTest
    @CsvSource({
        "GDA_HEAP, lots, 256MiB",
        "GDA_HEAP, -1, 256MiB",
        "GDA_HEAP, M, 256MiB",
        "GDA_HEAP, 1.2.3g, 256MiB",
        "GDA_HEAP, '1,5g', 256MiB",
        "GDA_HEAP, 9999999999T, 256MiB",
        "SHMEM_SYMMETRIC_SIZE, 3x, 256MiB",
        "GDA_TIMEOUT, 3 fortnights, 30s",
        "GDA_STARTUP, 99999999999h, 30s",
        "GDA_PROXY, maybe, 'yes or on'",
        "GDA_PROVIDER, 'auto,shm', 'shm,verbs'",
        "GDA_PROVIDER, ',', 'shm,verbs'"
    })
    void aBadValueIsRefusedWithItsSourceAndTheValidForms(String variable, String text, String validForm) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> with(variable, text))
                .withMessageContainingAll(variable, "'" + text + "'", validForm);
    }

    @Test
    void theBuilderBeatsAPropertyWhichBeatsAVariableAndBlankIsUnset() {
        Setting<Integer> setting = Setting.integer("some.depth", 1, 1, 99);
        Settings.Builder builder = Settings.builder().environment(Map.of("GDA_SOME_DEPTH", "2"));
        assertThat(with("GDA_SOME_DEPTH", " ").get(setting)).isEqualTo(1);
        Settings early = builder.build();
        System.setProperty("gda.some.depth", "3");
        try {
            assertThat(early.get(setting)).isEqualTo(2);
            assertThat(builder.build().get(setting)).isEqualTo(3);
            assertThat(builder.set("some.depth", "0x10").build().toBuilder()
                            .build()
                            .get(setting))
                    .isEqualTo(16);
        } finally {
            System.clearProperty("gda.some.depth");
        }
    }

    @Test
    void theOpenShmemVariableSetsTheHeapUnlessOursDoes() {
        assertThat(with("SHMEM_SYMMETRIC_SIZE", "1k").get(Settings.HEAP)).isEqualTo(1024);
        Map<String, String> both = Map.of("SHMEM_SYMMETRIC_SIZE", "1k", "GDA_HEAP", "2k");
        assertThat(Settings.builder().environment(both).build().get(Settings.HEAP))
                .isEqualTo(2048);
    }

    @Test
    void numbersChoicesAndLists() {
        assertThat(Setting.choice("a", Status.GENERAL).parse(" remote-access", "A"))
                .isEqualTo(Status.REMOTE_ACCESS);
        assertThat(Setting.list("a").parse("mlx5_0, Eth1", "A")).isEqualTo(List.of("mlx5_0", "Eth1"));
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Setting.choice("a", Access.READ).parse("all", "A"))
                .withMessageContaining("read, write, atomic");
        for (String text : List.of("0", "10", "x", "1.5")) {
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> Setting.integer("a", 1, 1, 9).parse(text, "A"))
                    .withMessageContaining("from 1 to 9");
        }
    }

    @Test
    void aTimeoutTooLongToCountInNanosecondsIsAsGoodAsNone() {
        Settings settings =
                Settings.builder().timeout(Duration.ofSeconds(Long.MAX_VALUE)).build();
        assertThat(settings.get(Settings.TIMEOUT)).isGreaterThan(Duration.ofDays(100 * 365));
    }

    private static Settings with(String variable, String text) {
        return Settings.builder().environment(Map.of(variable, text)).build();
    }
}
