import org.jspecify.annotations.NullMarked;

/** The provider for any InfiniBand or RoCE NIC, through libibverbs. */
@NullMarked
module dev.gda.verbs {
    requires static org.jspecify;
    requires dev.gda.api;
    requires dev.gda.rdmacore;

    provides dev.gda.api.spi.Provider with
            dev.gda.verbs.VerbsProvider;
}
