package dev.gda.cli.perf;

import dev.gda.shmem.Shmem;
import java.util.List;

/** The collective rows of {@code benchmarks/peers/peer.h}, over all ranks. */
final class Collectives implements Family {
    @Override
    public String name() {
        return "collectives";
    }

    @Override
    public List<String> tests() {
        return List.of("barrier");
    }

    @Override
    public void run(List<String> wanted) {
        Shmem.run(shmem -> {
            Bench bench = new Bench(Ranks.of(shmem), wanted);
            bench.measure(new Workload("barrier", () -> {}, n -> barriers(shmem, n), _ -> {}), 0, 1, Unit.NS);
        });
    }

    private static void barriers(Shmem shmem, long count) {
        for (long i = 0; i < count; i++) {
            shmem.barrierAll();
        }
    }
}
