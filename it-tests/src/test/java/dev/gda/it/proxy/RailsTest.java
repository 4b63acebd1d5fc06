package dev.gda.it.proxy;

import static dev.gda.job.fabric.AtomicMode.EMULATED;
import static dev.gda.job.fabric.AtomicMode.ONE_NIC;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Settings;
import dev.gda.job.Job;
import dev.gda.job.fabric.AtomicMode;
import dev.gda.proxy.ProxyCounters;
import dev.gda.proxy.ProxyDevice;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Atomics;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.util.List;
import java.util.function.Consumer;
import java.util.function.IntFunction;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** Two pretended hosts, whose simulated NICs reach only those with their own number. */
class RailsTest {
    private static final int ROUNDS = 8;

    @ParameterizedTest
    @CsvSource({
        "MLX5, auto, false",
        "BNXT, emulated, true",
        "IONIC, emulated, false",
        "MLX5, native, true",
        "BNXT, native, false",
        "IONIC, native, true"
    })
    @FullMatrixOnly
    void isolatedRailsAreFoundAndBothEndsKeepToOne(Family family, String atomics, boolean proxy) {
        Settings.Builder settings = isolated(family, 2).proxy(proxy).set("atomics", atomics);
        launch(4, twoHosts(2, settings), rails -> {
            int me = rails.fabric.group().rank();
            boolean emulated = atomics.equals("emulated");
            // Native atomics take the target's rail. Otherwise the ends take turns to have their own.
            List<List<Integer>> inTurn =
                    List.of(List.of(0, 1, 0, 1), List.of(1, 1, 0, 1), List.of(0, 0, 0, 1), List.of(1, 1, 1, 1));
            assertThat(rails.fabric.routes().railsAreIsolated()).isTrue();
            assertThat(rails.rails()).isEqualTo(emulated ? inTurn.get(me) : List.of(0, 1, 0, 1));
            rails.exercise(emulated ? EMULATED : ONE_NIC, ROUNDS);
            assertThat(rails.sum(ProxyCounters::commands) > 0).isEqualTo(proxy || emulated);
            rails.railsCannotReachEachOther();
        });
    }

    @Test
    void hostsMayHaveDifferentNumbersOfNics() {
        IntFunction<Settings> three = twoHosts(3, isolated(Family.MLX5, 3));
        IntFunction<Settings> two = twoHosts(3, isolated(Family.MLX5, 2));
        launch(6, rank -> (rank < 3 ? three : two).apply(rank), rails -> {
            if (rails.fabric.group().rank() == 0) {
                assertThat(rails.rails()).containsExactly(0, 1, 0, 0, 1, 0);
            }
            rails.exercise(ONE_NIC, 2);
        });
    }

    @ParameterizedTest
    @CsvSource({"'1,0', 1, 0, ONE_NIC", "'0,0', 0, 0, ONE_NIC"})
    void aManualMapPicksTheRails(String map, int first, int second, AtomicMode mode) {
        launch(4, twoHosts(2, isolated(Family.BNXT, 2).set("rails", map)), rails -> {
            assertThat(rails.rails()).containsExactly(first, second, first, second);
            rails.exercise(mode, ROUNDS);
        });
    }

    @Test
    void oneNicNeedsNoProxyUnlessEmulationIsForced() {
        launch(2, twoHosts(1, isolated(Family.MLX5, 1)), rails -> {
            rails.exercise(ONE_NIC, ROUNDS);
            assertThat(rails.fabric.routes().devices()).noneMatch(ProxyDevice.class::isInstance);
            assertThat(Thread.getAllStackTraces().keySet())
                    .noneMatch(thread -> thread.getName().startsWith("gda-proxy"));
        });
        launch(
                2,
                twoHosts(1, isolated(Family.MLX5, 1).set("atomics", "emulated")),
                rails -> rails.exercise(EMULATED, ROUNDS));
    }

    @ParameterizedTest
    @EnumSource(names = {"ABSENT", "FAILING", "IGNORED"})
    @FullMatrixOnly
    void oneRankWithoutAtomicsStartsEmulationEverywhere(Atomics atomics) {
        Settings.Builder faulty = Simulation.of(Family.IONIC).atomics(atomics).settings().toBuilder();
        Settings.Builder sound = isolated(Family.IONIC, 1);
        IntFunction<Settings> settings =
                rank -> twoHosts(1, rank == 0 ? sound : faulty).apply(rank);
        launch(2, settings, rails -> rails.exercise(EMULATED, ROUNDS));

        faulty.set("atomics", "native");
        sound.set("atomics", "native");
        assertThatThrownBy(() -> launch(2, settings, _ -> {})).hasMessageContaining("rank 1 has no working atomics");
    }

    static void launch(int ranks, IntFunction<Settings> settings, Consumer<Rails> task) {
        Job.launch(ranks, settings, job -> {
            try (Rails rails = new Rails(job)) {
                try {
                    task.accept(rails);
                } catch (RuntimeException | AssertionError e) {
                    job.abort(e.toString()); // or the others would report this rank's early close instead
                    throw e;
                }
            }
        });
    }

    static Settings.Builder isolated(Family family, int nics) {
        return Simulation.of(family).nics(nics).isolatedRails().reorder().settings().toBuilder();
    }

    static IntFunction<Settings> twoHosts(int ranksPerHost, Settings.Builder settings) {
        Settings base = settings.timeout(Eventually.PATIENCE).build();
        return rank ->
                base.toBuilder().set("host", "host" + rank / ranksPerHost).build();
    }
}
