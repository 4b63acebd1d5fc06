import org.jspecify.annotations.NullMarked;

/** Queue pairs, devices and memory regions, and the interface that providers implement. */
@NullMarked
module dev.gda.api {
    requires static transitive org.jspecify;
    requires static jdk.jfr;
    requires org.slf4j;

    uses dev.gda.api.spi.Provider;
    uses dev.gda.api.spi.SettingSource;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.api.discovery.ProviderSettings;

    exports dev.gda.api;
    exports dev.gda.api.spi;
    exports dev.gda.api.base;
    exports dev.gda.api.concurrent;
    exports dev.gda.api.failure;
    exports dev.gda.api.wire;
    exports dev.gda.api.discovery to
            dev.gda.mux,
            dev.gda.rdmacore;
    exports dev.gda.api.trace to
            dev.gda.job;
    exports dev.gda.api.os to
            dev.gda.cli,
            dev.gda.ep,
            dev.gda.gin,
            dev.gda.gpu,
            dev.gda.job,
            dev.gda.link,
            dev.gda.perf,
            dev.gda.proxy,
            dev.gda.rdmacore,
            dev.gda.ring,
            dev.gda.server,
            dev.gda.shm,
            dev.gda.shmem,
            dev.gda.sim,
            dev.gda.tck,
            dev.gda.ucx,
            dev.gda.verbs;
}
