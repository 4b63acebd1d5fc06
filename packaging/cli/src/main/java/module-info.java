import org.jspecify.annotations.NullMarked;

/** The {@code gda} command. */
@NullMarked
module dev.gda.cli {
    requires dev.gda.api;
    requires dev.gda.ep;
    requires dev.gda.gin;
    requires dev.gda.gpu;
    requires dev.gda.job;
    requires dev.gda.mux;
    requires dev.gda.perf;
    requires dev.gda.proxy;
    requires dev.gda.server;
    requires dev.gda.shmem;
    requires info.picocli;
    requires jdk.compiler;
    requires jdk.management;
    requires org.slf4j;

    uses dev.gda.api.spi.Provider;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.cli.run.CommandSettings;

    opens dev.gda.cli to
            info.picocli;
}
