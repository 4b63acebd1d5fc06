package dev.gda.mux;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;

class ProvidersTest {
    /** The names of the devices that are open. */
    private final List<String> open = new ArrayList<>();

    private final Providers providers = Providers.of(List.of(
            new Fake("slow", 10, List.of("slow0"), open),
            new Fake("simulated", Provider.ONLY_BY_NAME, List.of("sim0"), open),
            new Fake("fast", 50, List.of("down", "fast1", "fast2"), open),
            new Fake("unlinked", 80, List.of("unlinked"), open),
            new Fake("absent", 90, List.of(), open)));

    @Test
    void autoTakesTheBestThatWorksAndANameOverridesIt() {
        assertThat(providers.open(choosing("auto")).name()).isEqualTo("fast1");
        assertThat(providers.open(choosing("absent, SLOW, fast")).name()).isEqualTo("slow0");
        assertThat(providers.open(choosing("simulated")).name()).isEqualTo("sim0");
        assertThat(open).containsExactly("fast1", "slow0", "sim0");
        assertThat(providers.candidates(choosing("auto")))
                .extracting(Provider::name)
                .containsExactly("absent", "unlinked", "fast", "slow");
    }

    @Test
    void probingKeepsEachReasonAndLeavesNothingOpen() {
        List<Availability> found = providers.probe(choosing("auto"));
        assertThat(found).extracting(Availability::isAvailable).containsExactly(false, false, true, true, true);
        assertThat(found.get(0).problem().reason()).isEqualTo("There is no card.");
        assertThat(found.get(0).problem().cure()).isEqualTo("Fit one.");
        assertThat(found.get(1).problem()).hasMessageContaining("libfake.so");
        assertThat(found.get(2).devices()).containsExactly("fast1", "fast2");
        assertThat(open).isEmpty();
    }

    @Test
    void anExplicitChoiceNeverFallsBack() {
        assertThatThrownBy(() -> providers.open(choosing("absent,unlinked")))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContainingAll("absent: There is no card. Fit one.", "unlinked: ", "libfake.so");
        Settings named =
                choosing("fast").toBuilder().set("devices", "down,fast1").build();
        assertThatThrownBy(() -> providers.open(named)).hasMessageContaining("The link is down.");
        assertThat(open).isEmpty();
    }

    @Test
    void anUnknownNameOrAnEmptyPathSaysWhatToAdd() {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> providers.open(choosing("fats")))
                .withMessageContainingAll("'fats'", "fast, slow");
        assertThatThrownBy(() -> Providers.load().open(choosing("auto"))).hasMessageContaining("dev.gda:gda-shm");
    }

    private static Settings choosing(String names) {
        return Settings.builder().environment(Map.of()).provider(names).build();
    }

    private record Fake(String name, int priority, List<String> names, List<String> open) implements Provider {
        @Override
        public boolean crossesHosts() {
            return true;
        }

        @Override
        public List<String> devices(Settings settings) {
            if (names.isEmpty()) {
                throw new ProviderUnavailableException("There is no card.", "Fit one.");
            }
            return names;
        }

        @Override
        public Device open(String device, Settings settings) {
            switch (device) {
                case "down" -> throw new ProviderUnavailableException("The link is down.", "Plug it in.");
                case "unlinked" -> throw new UnsatisfiedLinkError("libfake.so");
                default -> open.add(device);
            }
            return (Device) Proxy.newProxyInstance(
                    getClass().getClassLoader(),
                    new Class<?>[] {Device.class},
                    (_, method, _) -> method.getName().equals("close") ? open.remove(device) : device);
        }
    }
}
