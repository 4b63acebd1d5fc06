import org.jspecify.annotations.NullMarked;

/** The provider for peers on one host: mapped memory, and the CPU's copies and atomics. */
@NullMarked
module dev.gda.shm {
    requires dev.gda.api;

    uses dev.gda.api.spi.GpuSharing;

    provides dev.gda.api.spi.Provider with
            dev.gda.shm.ShmProvider;
}
