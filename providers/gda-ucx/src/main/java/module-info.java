import org.jspecify.annotations.NullMarked;

/** The provider for TCP and other fabrics, through UCX. */
@NullMarked
module dev.gda.ucx {
    requires dev.gda.api;
    requires org.slf4j;

    provides dev.gda.api.spi.Provider with
            dev.gda.ucx.UcxProvider;
}
