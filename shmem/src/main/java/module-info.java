import org.jspecify.annotations.NullMarked;

/** OpenSHMEM. Reductions use the Vector API if the JVM has {@code --add-modules jdk.incubator.vector}. */
@NullMarked
module dev.gda.shmem {
    requires transitive dev.gda.job;
    requires static dev.gda.gpu;
    requires static jdk.incubator.vector;

    exports dev.gda.shmem;
}
