import org.jspecify.annotations.NullMarked;

/** A command ring, the thread that posts its commands, and emulated atomics. */
@NullMarked
module dev.gda.proxy {
    requires transitive dev.gda.api;
    requires org.slf4j;

    exports dev.gda.proxy;
    exports dev.gda.proxy.layout to
            dev.gda.gpu;

    uses dev.gda.api.spi.GpuDirect;
    uses dev.gda.api.spi.GpuSharing;

    provides dev.gda.api.spi.SettingSource with
            dev.gda.proxy.consumer.ProxySettings;
}
