package dev.gda.job.fabric;

import dev.gda.api.Capabilities;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.api.spi.NicPort;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.control.MeshGroup;
import dev.gda.mux.Providers;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * Has all ranks agree on a provider for neighbours and, if there are several hosts, on one between them: the first
 * candidate that opens on every rank. The methods that open are collective.
 */
final class ProviderChoice {
    /**
     * What all ranks have opened. The rest is of the provider between hosts.
     *
     * @param ports this rank's
     * @param hasPorts whether every rank's are RDMA NICs
     */
    record Opened(String provider, List<Topology.Node> nodes, RailTable table, List<NicPort> ports, boolean hasPorts) {}

    private record Offer(Topology.Devices devices, boolean hasPorts, List<RailTable.Slot> slots) {}

    final Placement placement;

    private final MeshGroup group;
    private final Settings settings;
    private final List<Device> devices;
    private final Iterator<Provider> candidates;
    private final Map<String, Long> bandwidth = new HashMap<>();
    private final Map<String, List<String>> passedOver = new LinkedHashMap<>();
    private final List<String> chosen = new ArrayList<>();
    private List<NicPort> ports = List.of();
    private @Nullable List<Offer> near;

    /** Adds what it opens to {@code devices}, whose owner closes them, after a failure too. */
    ProviderChoice(MeshGroup group, List<Device> devices) {
        this.group = group;
        this.settings = group.member().providerSettings();
        this.devices = devices;
        this.placement = new Placement(
                IntStream.range(0, group.size()).mapToObj(group::host).toList());
        this.candidates = commonCandidates().iterator();
    }

    /** Opens providers until every rank can be reached. */
    Opened openNext() {
        while (candidates.hasNext()) {
            Provider provider = candidates.next();
            List<Offer> far = near == null || provider.crossesHosts() ? openEverywhere(provider) : null;
            near = near == null ? far : near;
            List<Offer> local = near;
            if (local != null && far != null && (placement.hosts() == 1 || provider.crossesHosts())) {
                return new Opened(
                        provider.name(),
                        IntStream.range(0, far.size())
                                .mapToObj(rank -> new Topology.Node(local.get(rank).devices, far.get(rank).devices))
                                .toList(),
                        RailTable.of(far.stream().map(Offer::slots).toList()),
                        ports,
                        far.stream().allMatch(Offer::hasPorts));
            }
        }
        throw new ProviderUnavailableException(
                (near == null
                                ? "No provider works on every rank. "
                                : "The job spans several hosts, and " + chosen.getFirst() + " does not. ")
                        + reasons(),
                "Allow a provider that every host has (verbs for RDMA, ucx for Ethernet); 'gda info' lists them.");
    }

    /** Closes what {@link #openNext} has opened between hosts, since it turns out not to work. */
    void reject(Opened opened, String reason) {
        passOver(chosen.removeLast(), ": " + reason);
        closeFrom(opened.nodes.get(group.rank()).far().first());
        near = chosen.isEmpty() ? null : near;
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

    /** Returns a sentence if the hosts have faster NICs than the provider that was chosen last can use. */
    List<String> slowPaths() {
        long used = bandwidth.getOrDefault(chosen.getLast(), 0L);
        return bandwidth.values().stream().anyMatch(gigabits -> gigabits > used)
                ? List.of("The hosts' fastest RDMA NICs are not used, and " + chosen.getLast()
                        + " takes their place. Passed over: " + reasons())
                : List.of();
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
        Map<String, Provider> common = new LinkedHashMap<>();
        List<WireReader> offers = group.agree("choosing a provider", () -> {
            Providers.load().candidates(settings).forEach(provider -> common.put(provider.name(), provider));
            WireWriter out =
                    new WireWriter().putString(FabricSettings.shared(settings)).putInt(common.size());
            // A job on one host does not load the NICs' libraries.
            common.forEach((name, provider) ->
                    out.putString(name).putLong(placement.hosts() == 1 ? 0 : Providers.bandwidth(provider, settings)));
            return out;
        });
        String own = FabricSettings.shared(settings);
        // Ranked by its poorest host, or verbs would win by pairing some hosts' rails with another's front end.
        Map<String, Long> least = new HashMap<>();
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
                long gigabits = in.getLong();
                bandwidth.merge(names.getLast(), gigabits, Long::sum);
                least.merge(names.getLast(), gigabits, Math::min);
            }
            for (String name : List.copyOf(common.keySet())) {
                if (!names.contains(name)) {
                    common.remove(name);
                    passOver(name, " is not on the path of rank " + group.jobRank(rank) + ".");
                }
            }
        }
        return Providers.widestFirst(List.copyOf(common.values()), provider -> least.getOrDefault(provider.name(), 0L));
    }

    private @Nullable List<Offer> openEverywhere(Provider provider) {
        int first = devices.size();
        List<WireReader> outcomes = group.agree("opening " + provider.name(), () -> open(provider));
        List<Offer> all = new ArrayList<>();
        for (WireReader in : outcomes) {
            if (!in.getBoolean()) {
                passOver(provider.name(), " on rank " + group.jobRank(all.size()) + ": " + in.getString());
                closeFrom(first);
                return null;
            }
            all.add(new Offer(
                    new Topology.Devices(
                            in.getInt(0, Short.MAX_VALUE), in.getEnum(Capabilities.Atomics.class), in.getBoolean()),
                    in.getBoolean(),
                    IntStream.range(0, in.getInt(1, Short.MAX_VALUE))
                            .mapToObj(_ -> RailTable.Slot.read(in))
                            .toList()));
        }
        chosen.add(provider.name());
        return all;
    }

    private void closeFrom(int first) {
        while (devices.size() > first) {
            devices.removeLast().close();
        }
    }

    private WireWriter open(Provider provider) {
        List<Device> opened;
        try {
            opened = Providers.openAll(provider, settings);
        } catch (ProviderUnavailableException e) {
            return new WireWriter().putBoolean(false).putString(String.valueOf(e.getMessage()));
        }
        int first = devices.size();
        devices.addAll(opened);
        ports = provider.ports(settings);
        List<Capabilities> all = opened.stream().map(Device::capabilities).toList();
        List<RailTable.Slot> slots = slotsOf(opened.stream().map(Device::name).toList(), first);
        WireWriter out = new WireWriter()
                .putBoolean(true)
                .putInt(first)
                .putEnum(all.stream()
                        .map(Capabilities::atomics)
                        .sorted()
                        .findFirst()
                        .orElseThrow())
                .putBoolean(all.stream().allMatch(Capabilities::mapsPeers))
                .putBoolean(!ports.isEmpty())
                .putInt(slots.size());
        slots.forEach(slot -> slot.write(out));
        return out;
    }

    /** Devices that the user has listed are the rails in that order. So are they if a link has changed meanwhile. */
    private List<RailTable.Slot> slotsOf(List<String> opened, int first) {
        List<NicPort> network = NicPort.widestNetwork(ports);
        if (!settings.get(Settings.DEVICES).isEmpty()
                || !network.stream().map(NicPort::name).toList().containsAll(opened)) {
            return IntStream.range(0, opened.size())
                    .mapToObj(index -> new RailTable.Slot(opened.get(index), "", first + index, ""))
                    .toList();
        }
        return network.stream()
                .map(port -> new RailTable.Slot(
                        port.name(),
                        Objects.requireNonNullElse(port.pciAddress(), ""),
                        first + opened.indexOf(port.name()),
                        opened.contains(port.name())
                                ? ""
                                : Objects.requireNonNullElse(port.problem(), "It does not open; 'gda info' says why.")))
                .toList();
    }
}
