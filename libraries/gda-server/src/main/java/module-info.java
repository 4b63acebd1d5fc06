import org.jspecify.annotations.NullMarked;

/** Connections by address, a poller and futures, for servers whose peers come and go. */
@NullMarked
module dev.gda.server {
    requires transitive dev.gda.api;
    requires dev.gda.link;
    requires dev.gda.mux;
    requires static dev.gda.gpu;
    requires static java.management;
    requires org.slf4j;

    exports dev.gda.server;

    uses dev.gda.api.spi.GpuDirect;
    uses dev.gda.api.spi.GpuSharing;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.server.control.ServerSettings;
}
