package dev.gda.cli.verify;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import java.util.List;
import java.util.ServiceLoader;

/** Looks at providers in a process of its own, since a provider may crash it or come from the user's class path. */
public final class ProbeMain {
    /** Starts a line that names a provider. */
    static final String PROVIDER = "PROVIDER ";

    /** Starts a line that describes a device that opened. */
    static final String DEVICE = "DEVICE ";

    /** Starts the line that says why the host has no device for the provider. */
    static final String ABSENT = "ABSENT ";

    /** Starts a line that says why a device that is there does not open. */
    static final String BROKEN = "BROKEN ";

    private ProbeMain() {}

    /** With {@code open}, opens the devices of the provider that the settings name; else lists all providers. */
    public static void main(String[] arguments) {
        Settings settings = Settings.defaults();
        if (List.of(arguments).contains("open")) {
            openDevices(Providers.load().candidates(settings).getFirst(), settings);
        } else {
            // Providers.load passes over one that fails to load, which here must be an error.
            ServiceLoader.load(Provider.class).forEach(_ -> {});
            Providers.load().all().forEach(provider -> System.out.println(PROVIDER + provider.name()));
        }
        System.exit(0);
    }

    private static void openDevices(Provider provider, Settings settings) {
        List<String> present;
        try {
            present = provider.devices(settings);
        } catch (ProviderUnavailableException e) {
            System.out.println(ABSENT + e.getMessage());
            return;
        }
        List<String> named = provider.crossesHosts() ? settings.get(Settings.DEVICES) : List.of();
        if (!present.containsAll(named)) {
            System.out.println(ABSENT + "GDA_DEVICES names " + named + ", and its devices are " + present + ".");
            return;
        }
        for (String name : named.isEmpty() ? present : named) {
            try (Device device = provider.open(name, settings)) {
                String place = device.pciAddress() == null ? "" : " at " + device.pciAddress();
                System.out.println(DEVICE + name + place + ": " + device.capabilities());
            } catch (RuntimeException e) {
                System.out.println(BROKEN + name + ": " + e.getMessage());
                e.printStackTrace(System.out);
            }
        }
    }
}
