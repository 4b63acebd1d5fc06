import org.jspecify.annotations.NullMarked;

/**
 * Mixture-of-experts dispatch and combine. Sums use the Vector API if the JVM has {@code --add-modules
 * jdk.incubator.vector}.
 */
@NullMarked
module dev.gda.ep {
    requires transitive dev.gda.job;
    requires dev.gda.gin;
    requires static dev.gda.gpu;
    requires static jdk.incubator.vector;

    exports dev.gda.ep;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.ep.round.EpSettings;
}
