package dev.gda.it.proxy;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.proxy.ProxyDevice;
import dev.gda.tck.ProviderContract;

/** The contract of a provider behind the proxy. */
abstract class ProxiedContract extends ProviderContract {
    private final Settings settings;
    private final boolean emulateAtomics;

    ProxiedContract(Settings settings, boolean emulateAtomics) {
        this.settings = settings;
        this.emulateAtomics = emulateAtomics;
    }

    @Override
    protected Settings.Builder settings() {
        return settings.toBuilder();
    }

    @Override
    protected Device open(Settings settings) {
        return ProxyDevice.wrap(super.open(settings), settings, emulateAtomics);
    }

    @Override
    protected double scale() {
        return super.scale() / 10;
    }

    /** A sample, unless {@code -Dgda.contract.sample=false} asks for all. */
    @Override
    protected boolean sampleOnly() {
        return Boolean.parseBoolean(System.getProperty("gda.contract.sample", "true"));
    }

    @Override
    protected boolean registersLazily() {
        return true;
    }
}
