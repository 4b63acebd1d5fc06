package dev.gda.mux;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.discovery.Services;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.ServiceConfigurationError;
import java.util.ServiceLoader;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.ToLongFunction;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The providers that are on the module path or the class path. The devices that it opens are the providers' own, so
 * nothing stands between a caller and a queue pair. Immutable and thread-safe.
 */
public final class Providers {
    private static final Logger LOG = LoggerFactory.getLogger(Providers.class);
    private static final AtomicBoolean WARNED = new AtomicBoolean();

    private final List<Provider> providers;
    private final List<Availability> broken;

    private Providers(List<Provider> providers, List<Availability> broken) {
        List<Provider> sorted = new ArrayList<>(providers);
        // Comparator's factories make serializable lambdas, which the AOT cache leaves to every start.
        sorted.sort((a, b) -> a.priority() == b.priority()
                ? a.name().compareTo(b.name())
                : Integer.compare(b.priority(), a.priority()));
        this.providers = List.copyOf(sorted);
        this.broken = List.copyOf(broken);
    }

    /**
     * Finds the providers, and pairs each direct one with the simulated NIC of its family, if that is on the path. One
     * that fails to load does not hide the others; {@link #probe} reports it.
     */
    public static Providers load() {
        if (!WARNED.getAndSet(true)) {
            Settings.misspeltNames().forEach(LOG::warn);
        }
        List<Availability> broken = new ArrayList<>();
        List<Provider> found = Services.loadAll(
                ServiceLoader.load(Provider.class, Providers.class.getClassLoader()), e -> broken.add(failedToLoad(e)));
        ProviderUnavailableException lost =
                broken.isEmpty() && ShadedJar.isInUse() ? ShadedJar.lostProviders(found) : null;
        if (lost != null) {
            LOG.warn(lost.getMessage());
            broken.add(new Availability("unknown", List.of(), lost));
        }
        List<Provider> all = new ArrayList<>(found);
        for (Provider provider : found) {
            try {
                all.addAll(provider.variants());
            } catch (ServiceConfigurationError | LinkageError e) {
                broken.add(failedToLoad(e));
            }
        }
        return new Providers(all, broken);
    }

    /** Uses just these providers. */
    public static Providers of(List<Provider> providers) {
        return new Providers(providers, List.of());
    }

    /** Returns all providers, usable here or not, best first. */
    public List<Provider> all() {
        return providers;
    }

    /**
     * Returns the providers that the settings allow, in order of preference.
     *
     * @throws IllegalArgumentException if the settings name one that is not on the path
     */
    public List<Provider> candidates(Settings settings) {
        List<String> wanted = settings.get(Settings.PROVIDER);
        List<Provider> candidates = new ArrayList<>();
        for (String name : wanted) {
            candidates.add(named(name));
        }
        boolean pretended = providers.stream().anyMatch(provider -> provider.replacesNetwork(settings));
        for (Provider provider : providers) {
            boolean automatic = (pretended && provider.crossesHosts())
                    ? provider.replacesNetwork(settings)
                    : provider.priority() != Provider.ONLY_BY_NAME;
            if (wanted.isEmpty() && automatic) {
                candidates.add(provider);
            }
        }
        if (candidates.isEmpty()) {
            throw new ProviderUnavailableException(
                    "There is no provider to choose automatically; on the path are " + names() + "." + notLoaded(),
                    "Add dev.gda:gda-shm, or another provider, to the dependencies.");
        }
        return candidates;
    }

    /**
     * Returns the {@link #candidates}, with the RDMA providers among them ordered by the bandwidth that they drive: eight
     * NICs through {@code verbs} come before one front-end NIC that could be driven directly. This lists the host's ports.
     */
    public List<Provider> ranked(Settings settings) {
        return widestFirst(candidates(settings), provider -> bandwidth(provider, settings));
    }

    /** Returns the Gb/s by which {@link #ranked} orders a provider: 0 if it has no ports, or if the user has chosen. */
    public static long bandwidth(Provider provider, Settings settings) {
        boolean chosen = !settings.get(Settings.PROVIDER).isEmpty()
                || !settings.get(Settings.DEVICES).isEmpty();
        return chosen ? 0 : NicPort.bandwidth(portsOf(provider, settings));
    }

    /** Returns {@link Provider#ports}, or none if the provider lacks a dependency; opening it then says so. */
    public static List<NicPort> portsOf(Provider provider, Settings settings) {
        try {
            return provider.ports(settings);
        } catch (LinkageError e) {
            return List.of();
        }
    }

    /** Sorts the providers that have a bandwidth within the places that they hold. Equals keep their order. */
    public static List<Provider> widestFirst(List<Provider> candidates, ToLongFunction<Provider> bandwidth) {
        Map<Provider, Long> gigabits =
                candidates.stream().distinct().collect(Collectors.toMap(one -> one, bandwidth::applyAsLong));
        Iterator<Provider> widest = candidates.stream()
                .filter(provider -> gigabits.getOrDefault(provider, 0L) > 0)
                .sorted((a, b) -> Long.compare(gigabits.getOrDefault(b, 0L), gigabits.getOrDefault(a, 0L)))
                .iterator();
        return candidates.stream()
                .map(provider -> gigabits.getOrDefault(provider, 0L) > 0 ? widest.next() : provider)
                .toList();
    }

    /** Tries every provider by really opening its devices, and keeps the reason for each that fails. */
    public List<Availability> probe(Settings settings) {
        List<Availability> results = new ArrayList<>();
        for (Provider provider : providers) {
            try {
                List<Device> devices = openAll(provider, settings);
                results.add(new Availability(
                        provider.name(), devices.stream().map(Device::name).toList(), null));
                devices.forEach(Device::close);
            } catch (ProviderUnavailableException e) {
                results.add(new Availability(provider.name(), List.of(), e));
            }
        }
        results.addAll(broken);
        return results;
    }

    /**
     * Opens the best device of the first of the {@link #ranked} candidates that works.
     *
     * @throws ProviderUnavailableException with each candidate's reason, if none does
     */
    public Device open(Settings settings) {
        List<String> reasons = new ArrayList<>();
        List<Provider> order = candidates(settings);
        boolean isRanked = false;
        for (int next = 0; next < order.size(); next++) {
            if (!isRanked && order.get(next).crossesHosts()) { // only now, since it loads the NICs' libraries
                order = ranked(settings);
                isRanked = true;
            }
            Provider provider = order.get(next);
            try {
                Device device = open(provider, settings, 1).getFirst();
                LOG.info(
                        "Using {}, {}.{}",
                        device,
                        settings.get(Settings.PROVIDER).isEmpty()
                                ? "the highest in priority that works"
                                : "as GDA_PROVIDER asks",
                        reasons.isEmpty() ? "" : " Passed over: " + String.join(" ", reasons));
                return device;
            } catch (ProviderUnavailableException e) {
                reasons.add(provider.name() + ": " + e.getMessage());
            }
        }
        throw new ProviderUnavailableException(
                "No provider works here. " + String.join(" ", reasons) + notLoaded(),
                "'gda info' lists what this host can use.");
    }

    /**
     * Opens the provider's devices, best first: those that {@link Settings#DEVICES} names, or else all that work.
     *
     * @throws ProviderUnavailableException if there are none, or if a named one fails
     */
    public static List<Device> openAll(Provider provider, Settings settings) {
        return open(provider, settings, Integer.MAX_VALUE);
    }

    private static List<Device> open(Provider provider, Settings settings, int most) {
        List<Device> opened = new ArrayList<>();
        try {
            // A list of NICs says nothing about the provider that serves this host beside them.
            List<String> named = provider.crossesHosts() ? settings.get(Settings.DEVICES) : List.of();
            List<ProviderUnavailableException> problems = new ArrayList<>();
            for (String name : named.isEmpty() ? provider.devices(settings) : named) {
                try {
                    if (opened.size() < most) {
                        opened.add(provider.open(name, settings));
                    }
                } catch (ProviderUnavailableException e) {
                    LOG.debug("Cannot use {} device {}: {}", provider.name(), name, e.getMessage());
                    problems.add(e);
                }
            }
            if (opened.isEmpty() || (!named.isEmpty() && !problems.isEmpty())) {
                throw problems.isEmpty()
                        ? new ProviderUnavailableException("It has no devices.", "Use another provider.")
                        : problems.getFirst();
            }
            problems.forEach(e -> LOG.warn("{} goes without one of its devices. {}", provider.name(), e.getMessage()));
            return opened;
        } catch (RuntimeException | LinkageError e) {
            opened.forEach(Device::close);
            throw switch (e) {
                case ProviderUnavailableException unavailable -> unavailable;
                case IllegalArgumentException badSetting -> badSetting;
                case GdaException _ ->
                    new ProviderUnavailableException(String.valueOf(e.getMessage()), "Or use another provider.", e);
                default -> new ProviderUnavailableException("It failed with " + e + ".", "Use another provider.", e);
            };
        }
    }

    private Provider named(String name) {
        for (Provider provider : providers) {
            if (provider.name().equals(name)) {
                return provider;
            }
        }
        throw new IllegalArgumentException("There is no provider '" + name + "'. Give auto, or one or more of "
                + names() + ", or add that provider's module to the dependencies." + notLoaded());
    }

    /** Returns the sentences on the providers that could not be loaded, each led by a space. */
    private String notLoaded() {
        return broken.stream()
                .map(one -> " " + Objects.requireNonNull(one.problem()).getMessage())
                .collect(Collectors.joining());
    }

    private List<String> names() {
        return providers.stream().map(Provider::name).toList();
    }

    private static Availability failedToLoad(Error e) {
        return new Availability(
                "unknown",
                List.of(),
                new ProviderUnavailableException(
                        "A provider failed to load: " + e + (e.getCause() == null ? "" : ": " + e.getCause()) + ".",
                        "Put all of its dependencies on the path, in matching versions.",
                        e));
    }
}
