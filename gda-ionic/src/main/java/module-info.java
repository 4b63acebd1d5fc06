import org.jspecify.annotations.NullMarked;

/** Drives AMD Pensando Pollara NICs directly. */
@NullMarked
module dev.gda.ionic {
    requires static org.jspecify;
    requires dev.gda.api;
    requires dev.gda.ring;
    requires dev.gda.rdmacore;

    provides dev.gda.api.spi.Provider with
            dev.gda.ionic.IonicProvider;
}
