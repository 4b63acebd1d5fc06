import org.jspecify.annotations.NullMarked;

/** What the providers that write a NIC's rings share. */
@NullMarked
module dev.gda.ring {
    requires transitive dev.gda.api;

    exports dev.gda.ring;

    uses dev.gda.ring.RingSource;
}
