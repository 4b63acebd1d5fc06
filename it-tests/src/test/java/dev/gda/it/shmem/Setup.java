package dev.gda.it.shmem;

import dev.gda.api.Settings;
import dev.gda.job.Job;
import dev.gda.shmem.Shmem;
import dev.gda.sim.Simulation;
import dev.gda.sim.Simulation.Family;
import dev.gda.testing.Eventually;
import dev.gda.testing.Matrix;
import dev.gda.testing.Ucx;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.util.List;
import java.util.function.IntFunction;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** How the PEs of a test reach each other. {@code -Dgda.test.provider=NAME} runs the tests on that provider alone. */
record Setup(String name, IntFunction<Settings> settingsOfPe) {
    /** In the full matrix, runs a test on every provider, direct and proxied, and in every atomic mode. */
    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest(name = "{0}")
    @MethodSource("dev.gda.it.shmem.Setup#all")
    @interface Everywhere {}

    /** Runs a test by loads and stores and by queue pairs: for what does not depend on the provider. */
    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest(name = "{0}")
    @MethodSource("dev.gda.it.shmem.Setup#eachPath")
    @interface OnEachPath {}

    static final Setup SHM = of("shm");
    static final Setup MLX5 = of(Simulation.of(Family.MLX5).reorder().seed(1), "sim-mlx5, reordering");
    static final Setup MIXED = of("shm,sim-mlx5").onHosts(pe -> pe % 2);
    static final Setup RAILS = of(
                    Simulation.of(Family.BNXT).nics(2).isolatedRails().atomics(Simulation.Atomics.LOCAL),
                    "sim-bnxt, isolated rails")
            .with("provider", "shm,sim-bnxt")
            .onHosts(pe -> pe / 2);

    private static final String ONLY = System.getProperty("gda.test.provider");

    static List<Setup> all() {
        if (ONLY != null) {
            return eachPath();
        } else if (!Matrix.FULL) {
            return List.of(SHM, MLX5);
        }
        Setup ionic = of(Simulation.of(Family.IONIC).atomics(Simulation.Atomics.FAILING), "sim-ionic, no atomics");
        Setup ucx = new Setup("ucx", pe -> {
            Ucx.require();
            return of("ucx").settingsOfPe.apply(pe);
        });
        return List.of(SHM, SHM.proxied(), MLX5, MLX5.proxied(), ionic, MIXED, MIXED.checked(), RAILS, ucx);
    }

    static List<Setup> eachPath() {
        return ONLY != null
                ? List.of(of(ONLY), of(ONLY).proxied())
                : Matrix.pick(List.of(SHM, MLX5), List.of(SHM, SHM.proxied(), MLX5));
    }

    Setup with(String setting, String value) {
        return new Setup(
                name,
                pe -> settingsOfPe.apply(pe).toBuilder().set(setting, value).build());
    }

    Setup proxied() {
        return new Setup(name + ", proxied", with("proxy", "on").settingsOfPe);
    }

    Setup checked() {
        return new Setup(name + ", checked", with("check", "on").settingsOfPe);
    }

    /** For a test of the transport itself, which the checking mode replaces. */
    Setup unchecked() {
        return with("check", "off");
    }

    Setup onHosts(IntUnaryOperator hostOfPe) {
        return new Setup(
                name + ", on several hosts",
                pe -> with("host", "host" + hostOfPe.applyAsInt(pe))
                        .settingsOfPe
                        .apply(pe));
    }

    /** Runs the task on each of so many PEs. A wait that would never end fails the test. */
    void launch(int pes, Shmem.Task task) {
        IntFunction<Settings> settings = with("timeout", Eventually.PATIENCE.toSeconds() + "s").settingsOfPe;
        settings.apply(0); // a skip must come from the test's own thread
        Job.launch(pes, settings, job -> Shmem.run(job, task));
    }

    @Override
    public String toString() {
        return name;
    }

    private static Setup of(String providers) {
        return new Setup(providers, _ -> Settings.builder().provider(providers).build());
    }

    private static Setup of(Simulation simulation, String name) {
        return new Setup(name, _ -> simulation.settings());
    }
}
