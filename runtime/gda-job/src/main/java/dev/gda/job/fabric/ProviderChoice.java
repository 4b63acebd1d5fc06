package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.MeshGroup;
import dev.gda.mux.Providers;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Has all ranks agree on a provider for neighbours and, if there are several hosts, on one between them: the first
 * candidate that opens on every rank.
 */
final class ProviderChoice {
    private final MeshGroup group;
    private final Settings settings;
    private final List<Device> devices;
    private final Map<String, Provider> candidates = new LinkedHashMap<>();
    private final Map<String, List<String>> passedOver = new LinkedHashMap<>();
    private final List<String> chosen = new ArrayList<>();

    /** Adds what it opens to {@code devices}, whose owner closes them, after a failure too. */
    ProviderChoice(MeshGroup group, List<Device> devices) {
        this.group = group;
        this.settings = group.member().providerSettings();
        this.devices = devices;
    }

    Topology choose() {
        List<String> hosts =
                IntStream.range(0, group.size()).mapToObj(group::host).toList();
        boolean oneHost = hosts.stream().distinct().count() == 1;
        List<Topology.Devices> near = null;
        for (Provider provider : commonCandidates()) {
            if (near != null && !provider.crossesHosts()) {
                continue;
            }
            List<Topology.Devices> opened = openEverywhere(provider);
            near = near == null ? opened : near;
            if (near != null && opened != null && (oneHost || provider.crossesHosts())) {
                List<Topology.Node> nodes = new ArrayList<>();
                for (int rank = 0; rank < hosts.size(); rank++) {
                    nodes.add(new Topology.Node(hosts.get(rank), near.get(rank), opened.get(rank)));
                }
                return new Topology(
                        nodes,
                        settings.get(Topology.RAILS),
                        settings.get(Topology.ATOMICS),
                        settings.get(Settings.PROXY));
            }
        }
        throw new ProviderUnavailableException(
                (near == null
                                ? "No provider works on every rank. "
                                : "The job spans several hosts, and " + chosen.getFirst() + " does not. ")
                        + reasons(),
                "Allow a provider that every host has (verbs for RDMA, ucx for Ethernet); 'gda info' lists them.");
    }

    /** Says what was chosen and why. */
    String summary() {
        return String.join(" within a host and ", chosen)
                + (chosen.size() > 1 ? " between hosts" : "")
                + (settings.get(Settings.PROVIDER).isEmpty()
                        ? ", the highest in priority that works"
                        : ", as GDA_PROVIDER asks")
                + (passedOver.isEmpty() ? "." : ". Passed over: " + reasons());
    }

    private void passOver(String provider, String reason) {
        passedOver.computeIfAbsent(reason, _ -> new ArrayList<>()).add(provider);
    }

    /** Gives each reason once: on a host without RDMA, four providers have the same. */
    private String reasons() {
        return passedOver.entrySet().stream()
                .map(reason -> String.join(", ", reason.getValue()) + reason.getKey())
                .collect(Collectors.joining(" "));
    }

    private List<Provider> commonCandidates() {
        List<WireReader> offers = group.agree("choosing a provider", () -> {
            Providers.load().candidates(settings).forEach(provider -> candidates.put(provider.name(), provider));
            WireWriter out = new WireWriter().putString(sharedSettings()).putInt(candidates.size());
            candidates.keySet().forEach(out::putString);
            return out;
        });
        String own = sharedSettings();
        for (int rank = 0; rank < offers.size(); rank++) {
            WireReader in = offers.get(rank);
            String theirs = in.getString();
            if (!theirs.equals(own)) {
                throw new GdaException("Rank " + group.member().rank + " has " + own + ", but rank "
                        + group.jobRank(rank) + " has " + theirs + ". Give every rank the same settings.");
            }
            List<String> names = new ArrayList<>();
            for (int count = in.getCount(); count > 0; count--) {
                names.add(in.getString());
            }
            for (String name : List.copyOf(candidates.keySet())) {
                if (!names.contains(name)) {
                    candidates.remove(name);
                    passOver(name, " is not on the path of rank " + group.jobRank(rank) + ".");
                }
            }
        }
        return List.copyOf(candidates.values());
    }

    private String sharedSettings() {
        List<String> providers = settings.get(Settings.PROVIDER);
        return "provider " + (providers.isEmpty() ? "auto" : providers) + ", proxy " + settings.get(Settings.PROXY)
                + ", atomics " + settings.get(Topology.ATOMICS) + " and rails " + settings.get(Topology.RAILS);
    }

    private @Nullable List<Topology.Devices> openEverywhere(Provider provider) {
        int first = devices.size();
        List<WireReader> outcomes = group.agree("opening " + provider.name(), () -> open(provider));
        List<Topology.Devices> all = new ArrayList<>();
        for (WireReader in : outcomes) {
            if (!in.getBoolean()) {
                passOver(provider.name(), " on rank " + group.jobRank(all.size()) + ": " + in.getString());
                while (devices.size() > first) {
                    devices.removeLast().close();
                }
                return null;
            }
            all.add(new Topology.Devices(
                    in.getInt(0, Short.MAX_VALUE),
                    in.getInt(1, Short.MAX_VALUE),
                    in.getEnum(Capabilities.Atomics.class),
                    in.getBoolean()));
        }
        chosen.add(provider.name());
        return all;
    }

    private WireWriter open(Provider provider) {
        List<Device> opened;
        try {
            opened = Providers.openAll(provider, settings);
        } catch (ProviderUnavailableException e) {
            return new WireWriter().putBoolean(false).putString(String.valueOf(e.getMessage()));
        }
        WireWriter out =
                new WireWriter().putBoolean(true).putInt(devices.size()).putInt(opened.size());
        devices.addAll(opened);
        List<Capabilities> all = opened.stream().map(Device::capabilities).toList();
        return out.putEnum(all.stream()
                        .map(Capabilities::atomics)
                        .sorted()
                        .findFirst()
                        .orElseThrow())
                .putBoolean(all.stream().allMatch(Capabilities::mapsPeers));
    }
}
