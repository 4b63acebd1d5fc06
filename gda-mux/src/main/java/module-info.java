import org.jspecify.annotations.NullMarked;

/** Finds, probes and picks providers. */
@NullMarked
module dev.gda.mux {
    requires transitive dev.gda.api;
    requires org.slf4j;

    exports dev.gda.mux;

    uses dev.gda.api.spi.Provider;
}
