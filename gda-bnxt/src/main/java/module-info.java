import org.jspecify.annotations.NullMarked;

/** Drives Broadcom Thor2 NICs directly. */
@NullMarked
module dev.gda.bnxt {
    requires static org.jspecify;
    requires dev.gda.api;
    requires dev.gda.ring;
    requires dev.gda.rdmacore;

    provides dev.gda.api.spi.Provider with
            dev.gda.bnxt.BnxtProvider;
}
