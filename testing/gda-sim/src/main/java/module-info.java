import org.jspecify.annotations.NullMarked;

/** Software NICs that execute the real mlx5, bnxt and ionic rings, and the builder that sets them up for a test. */
@NullMarked
module dev.gda.sim {
    requires transitive dev.gda.api;
    requires dev.gda.ring;
    requires org.slf4j;

    exports dev.gda.sim;

    uses dev.gda.api.spi.GpuCopier;
    uses dev.gda.api.spi.Provider;

    provides dev.gda.api.spi.Provider with
            dev.gda.sim.nic.SimVerbs;
    provides dev.gda.api.spi.SettingSource with
            dev.gda.sim.nic.SimSettings;
    provides dev.gda.ring.RingSource with
            dev.gda.sim.nic.SimSource.Mlx5,
            dev.gda.sim.nic.SimSource.Bnxt,
            dev.gda.sim.nic.SimSource.Ionic;
}
