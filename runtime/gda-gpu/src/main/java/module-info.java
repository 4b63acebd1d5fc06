import org.jspecify.annotations.NullMarked;

/** GPU memory, kernels, and the headers with which kernels communicate. The driver is loaded on first use. */
@NullMarked
module dev.gda.gpu {
    requires transitive dev.gda.api;
    requires dev.gda.job;
    requires dev.gda.proxy;
    requires dev.gda.ring;
    requires org.slf4j;

    exports dev.gda.gpu;
    exports dev.gda.gpu.layout to
            dev.gda.ep;
    exports dev.gda.gpu.fabric to
            dev.gda.gin,
            dev.gda.shmem;

    provides dev.gda.api.spi.GpuCopier with
            dev.gda.gpu.driver.DriverCopier;
    provides dev.gda.api.spi.GpuFinder with
            dev.gda.gpu.fabric.DriverGpus;
    provides dev.gda.api.spi.GpuDirect with
            dev.gda.gpu.fabric.DriverGpuDirect;
    provides dev.gda.api.spi.GpuSharing with
            dev.gda.gpu.driver.DriverCopier;
    provides dev.gda.api.spi.SettingSource with
            dev.gda.gpu.driver.GpuSettings;
}
