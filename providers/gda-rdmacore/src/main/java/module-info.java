import org.jspecify.annotations.NullMarked;

/** The binding to libibverbs that the RDMA providers share: ports, GIDs, registration and connecting. */
@NullMarked
module dev.gda.rdmacore {
    requires static transitive org.jspecify;
    requires transitive dev.gda.api;
    requires transitive dev.gda.ring;
    requires org.slf4j;

    exports dev.gda.rdmacore;

    uses dev.gda.api.spi.Provider;
}
