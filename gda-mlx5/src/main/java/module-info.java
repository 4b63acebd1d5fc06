import org.jspecify.annotations.NullMarked;

/** Drives NVIDIA ConnectX NICs directly. */
@NullMarked
module dev.gda.mlx5 {
    requires static org.jspecify;
    requires dev.gda.api;
    requires dev.gda.ring;
    requires dev.gda.rdmacore;

    provides dev.gda.api.spi.Provider with
            dev.gda.mlx5.Mlx5Provider;
}
