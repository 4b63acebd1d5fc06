package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.mux.Providers;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import java.io.File;
import java.lang.foreign.MemorySegment;
import java.lang.module.Configuration;
import java.lang.module.ModuleFinder;
import java.lang.module.ResolvedModule;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** An application that requires {@code dev.gda.shmem} and one provider gets no other. */
@FullMatrixOnly
class SingleProviderTest {
    private static final List<String> PROVIDERS = List.of("shm", "ucx", "verbs", "mlx5", "bnxt", "ionic");

    @ParameterizedTest
    @ValueSource(strings = {"shm", "ucx", "verbs", "mlx5", "bnxt", "ionic"})
    void theModuleGraphHoldsNoOtherProvider(String provider) {
        List<String> modules =
                resolve(provider).stream().map(ResolvedModule::name).toList();
        assertThat(PROVIDERS.stream().filter(name -> modules.contains("dev.gda." + name)))
                .containsExactly(provider);
    }

    @ParameterizedTest
    @CsvSource({
        "shm, shm, [shm], dev.gda.shm/ShmQueuePair",
        "mlx5 sim, sim-mlx5, '[mlx5, sim-mlx5, sim-verbs]', dev.gda.mlx5/Mlx5QueuePair",
        "bnxt sim, sim-bnxt, '[bnxt, sim-bnxt, sim-verbs]', dev.gda.bnxt/BnxtQueuePair",
        "ionic sim, sim-ionic, '[ionic, sim-ionic, sim-verbs]', dev.gda.ionic/IonicQueuePair"
    })
    void thatGraphRunsAJobOnTheProvidersOwnQueuePair(String roots, String provider, String found, String queuePair)
            throws Exception {
        String modulePath = resolve(roots.split(" ")).stream()
                .map(module ->
                        Path.of(module.reference().location().orElseThrow()).toString())
                .collect(Collectors.joining(File.pathSeparator));
        Path program = Path.of(Program.class
                .getProtectionDomain()
                .getCodeSource()
                .getLocation()
                .toURI());
        List<String> command = new ArrayList<>(ChildJvm.LIGHT);
        command.addAll(List.of("--module-path", modulePath, "--add-modules", "ALL-MODULE-PATH"));
        command.addAll(
                List.of("--enable-native-access=dev.gda.api", "-cp", program.toString(), Program.class.getName()));

        try (ChildJvm child = new ChildJvm(command, Map.of("GDA_PROVIDER", provider))) {
            assertThat(child.expect("providers")).isEqualTo(found);
            assertThat(child.expect("queue pair")).isEqualTo(queuePair);
            assertThat(child.expect("sum")).isEqualTo("3");
            assertThat(child.awaitSuccess()).doesNotContain("WARNING");
        }
    }

    /** Every module of the project is there to be found, so only what is required can be in the result. */
    private static List<ResolvedModule> resolve(String... roots) {
        ModuleFinder all = ModuleFinder.of(Stream.of(
                        System.getProperty("java.class.path").split(File.pathSeparator))
                .filter(entry -> entry.matches(".*(/target/(classes|[^/]*\\.jar)|/(slf4j-api|jspecify)-[^/]*\\.jar)"))
                .map(Path::of)
                .toArray(Path[]::new));
        assertThat(PROVIDERS).allMatch(name -> all.find("dev.gda." + name).isPresent());
        List<String> names = Stream.concat(Stream.of("shmem"), Stream.of(roots))
                .map("dev.gda."::concat)
                .toList();
        Configuration graph = ModuleLayer.boot().configuration().resolve(all, ModuleFinder.of(), names);
        return List.copyOf(graph.modules());
    }

    static final class Program {
        private Program() {}

        static void main() {
            Providers providers = Providers.load();
            System.out.println(
                    "providers " + providers.all().stream().map(Provider::name).toList());
            try (Device device = providers.open(Settings.builder().build())) {
                Class<?> type = device.createQueuePair().getClass();
                System.out.println("queue pair " + type.getModule().getName() + "/" + type.getSimpleName());
            }
            Shmem.launch(2, shmem -> {
                MemorySegment sum = shmem.malloc(Long.BYTES);
                shmem.atomicAddLong(sum, 0, shmem.myPe() + 1, 1);
                shmem.barrierAll();
                if (shmem.myPe() == 0) {
                    System.out.println("sum " + shmem.getLong(sum, 0, 1));
                }
                shmem.barrierAll();
            });
        }
    }
}
