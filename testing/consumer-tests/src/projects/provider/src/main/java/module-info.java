/** A provider from outside GDA's tree, which implements only the interfaces and calls libc through JNA. */
module sock {
    requires com.sun.jna;
    requires dev.gda.api;

    uses dev.gda.api.spi.GpuCopier;

    provides dev.gda.api.spi.Provider with
            sock.SockProvider;
}
