import org.jspecify.annotations.NullMarked;

/** Authenticated TCP links for set-up and control. */
@NullMarked
module dev.gda.link {
    requires transitive dev.gda.api;
    requires org.slf4j;

    exports dev.gda.link to
            dev.gda.job,
            dev.gda.server;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.link.LinkSettings;
}
