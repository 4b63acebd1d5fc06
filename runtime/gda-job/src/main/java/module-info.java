import org.jspecify.annotations.NullMarked;

/** Joins ranks into a job, connects them, and notices a dead peer. */
@NullMarked
module dev.gda.job {
    requires transitive dev.gda.api;
    requires dev.gda.link;
    requires dev.gda.mux;
    requires transitive dev.gda.proxy;
    requires org.slf4j;

    exports dev.gda.job;
    exports dev.gda.job.check to
            dev.gda.gin,
            dev.gda.shmem;
    exports dev.gda.job.control to
            dev.gda.gin,
            dev.gda.gpu,
            dev.gda.shmem;
    exports dev.gda.job.endpoint to
            dev.gda.gin,
            dev.gda.gpu,
            dev.gda.shmem;
    exports dev.gda.job.fabric to
            dev.gda.cli,
            dev.gda.ep,
            dev.gda.gin,
            dev.gda.gpu,
            dev.gda.perf,
            dev.gda.shmem;

    uses dev.gda.api.spi.GpuFinder;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.job.check.CheckSettings,
            dev.gda.job.control.ControlSettings,
            dev.gda.job.fabric.FabricSettings,
            dev.gda.job.launch.LaunchSettings;
}
