package dev.gda.it.soak;

import dev.gda.testing.ExhaustiveOnly;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Matrix;
import dev.gda.testing.Ucx;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The short form of {@code tools/soak}: the quick trials once, and in the full matrix each trial on several topologies. */
@Timeout(300)
class SoakTest {
    /** Each network once, and every other one through the proxy; in an exhaustive run, each both ways. */
    static List<Topology> topologies() {
        if (Matrix.EXHAUSTIVE) {
            return Topology.withAndWithoutProxy(Topology.EVERYWHERE);
        }
        return IntStream.range(0, Topology.EVERYWHERE.size())
                .mapToObj(i -> new Topology(Topology.EVERYWHERE.get(i), i % 2 == 0))
                .toList();
    }

    @ParameterizedTest(name = "{0} on {1}")
    @CsvSource({
        "TRAFFIC, shm, 0",
        "ARENA, shm+proxy, 1",
        "BUSY_FREE, shm, 2",
        "LATE_PUT, sim-mlx5, 2",
        "SHRINK, shm, 4",
        "NEIGHBOUR, sim-mlx5, 7",
        "LOST_POST, sim-mlx5, 6",
        "MESSAGES, shm, 7"
    })
    void survives(Trial trial, String topology, long seed) {
        if (topology.contains("ucx")) {
            Ucx.require();
        }
        trial.run(new Plan(Topology.parse(topology), seed, 1));
    }

    @FullMatrixOnly
    @ParameterizedTest(name = "{0}")
    @MethodSource("topologies")
    void randomOperationsMatchTheModel(Topology topology) {
        survives(Trial.TRAFFIC, topology.toString(), topologies().indexOf(topology));
    }

    @FullMatrixOnly
    @ParameterizedTest(name = "{0} on {1}")
    @CsvSource({
        "TRAFFIC, mixed-sim-mlx5+check, 2",
        "BYSTANDER, mixed-ucx, 2",
        "INTERRUPT, ucx+proxy, 4",
        "RACE, shm, 5",
        "JOBS, rails, 6",
        "CHURN, mixed-ucx+proxy, 7",
        "CHURN, shm+proxy, 1039",
        "OVERCOMMIT, shm, 8",
        "KILL, shm, 2",
        "PAUSE, ucx, 7",
        "FREEZE, shm+proxy, 10",
        "ARENA, ucx, 2",
        "BUSY_FREE, mixed-ucx, 1",
        "LATE_PUT, ucx, 2",
        "SHRINK, ucx, 1",
        "LOST_POST, shm, 1",
        "LOST_POST, ucx+proxy, 2",
        "CEILING, mixed-ucx, 2",
        "MESSAGES, ucx, 1",
        "SUSPEND, mixed-ucx+proxy, 2"
    })
    void survivesOnMoreTopologies(Trial trial, String topology, long seed) {
        survives(trial, topology, seed);
    }

    @ExhaustiveOnly
    @ParameterizedTest(name = "{0} on {1}")
    @CsvSource({
        "TRAFFIC, shm+check, 1",
        "BYSTANDER, shm+proxy, 1",
        "INTERRUPT, shm, 3",
        "RACE, sim-mlx5+proxy, 2",
        "RACE, mixed-ucx, 1",
        "CHURN, sim-ionic, 6",
        "OVERCOMMIT, mixed-ucx, 1",
        "KILL, sim-bnxt+proxy, 5",
        "SUSPEND, shm, 1",
        "ARENA, shm, 1",
        "ARENA, sim-bnxt, 3",
        "LATE_PUT, rails+proxy, 3",
        "LATE_PUT, shm, 1",
        "SHRINK, sim-ionic, 2",
        "NEIGHBOUR, mixed-sim-mlx5, 1",
        "NEIGHBOUR, ucx, 2",
        "NEIGHBOUR, shm+proxy, 3",
        "CEILING, shm, 1"
    })
    void survivesOnStillMore(Trial trial, String topology, long seed) {
        survives(trial, topology, seed);
    }
}
