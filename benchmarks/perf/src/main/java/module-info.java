import org.jspecify.annotations.NullMarked;

/** The benchmarks that {@code gda perf} runs. */
@NullMarked
module dev.gda.perf {
    requires dev.gda.ep;
    requires dev.gda.gin;
    requires dev.gda.gpu;
    requires dev.gda.server;
    requires dev.gda.shmem;
    requires dev.gda.sim;
    requires jdk.management;

    exports dev.gda.cli.perf.row to
            dev.gda.cli;
    exports dev.gda.cli.perf to
            dev.gda.cli;
}
