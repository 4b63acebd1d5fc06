import org.jspecify.annotations.NullMarked;

/** The contract suite that every provider must pass. */
@NullMarked
open module dev.gda.tck {
    requires transitive dev.gda.mux;
    requires transitive org.junit.jupiter.api;
    requires jdk.management;
    requires org.assertj.core;
    requires org.junit.jupiter.params;
    requires org.junit.platform.launcher;
    requires org.slf4j;

    exports dev.gda.tck;
}
