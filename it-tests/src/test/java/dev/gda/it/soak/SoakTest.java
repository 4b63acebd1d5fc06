package dev.gda.it.soak;

import dev.gda.testing.Ucx;
import java.util.List;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The short form of {@code tools/soak}: random operations on every wiring, and each other trial on a few. */
@Timeout(300)
class SoakTest {
    static List<Wiring> wirings() {
        return Wiring.withAndWithoutProxy(Wiring.EVERYWHERE);
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("wirings")
    void randomOperationsMatchTheModel(Wiring wiring) {
        run(Trial.TRAFFIC, wiring, wirings().indexOf(wiring));
    }

    @ParameterizedTest(name = "{0} on {1}")
    @CsvSource({
        "BYSTANDER, shm+proxy, 1",
        "BYSTANDER, mixed-ucx, 2",
        "INTERRUPT, shm, 3",
        "INTERRUPT, ucx+proxy, 4",
        "RACE, shm, 5",
        "RACE, mixed-ucx, 1",
        "RACE, sim-mlx5+proxy, 2",
        "JOBS, rails, 6",
        "CHURN, mixed-ucx+proxy, 7",
        "CHURN, sim-ionic, 6",
        "CHURN, shm+proxy, 1039",
        "GREED, shm, 8",
        "GREED, mixed-ucx, 1",
        "KILL, shm, 2",
        "KILL, sim-bnxt+proxy, 5",
        "PAUSE, ucx, 7",
        "FREEZE, shm+proxy, 10"
    })
    void survives(Trial trial, String wiring, long seed) {
        run(trial, Wiring.parse(wiring), seed);
    }

    private static void run(Trial trial, Wiring wiring, long seed) {
        if (wiring.network().endsWith("ucx")) {
            Ucx.require();
        }
        trial.run(new Plan(wiring, seed, 1));
    }
}
