import org.jspecify.annotations.NullMarked;

/** Windows, signals and counters, in the manner of NCCL's GPU-initiated networking. */
@NullMarked
module dev.gda.gin {
    requires transitive dev.gda.job;
    requires static dev.gda.gpu;

    exports dev.gda.gin;
}
