package dev.gda.testing;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.IntFunction;
import java.util.stream.Stream;

/**
 * Pretended hosts: network namespaces, joined by networks that reach neither each other nor the machine's own. Network
 * {@code n} is the interface {@link #nic(int) nic(n)} on every host. It needs user namespaces but not root, and leaves
 * nothing behind even if the test is killed, since each namespace belongs to a process that ends with this JVM.
 */
public final class Namespaces implements AutoCloseable {
    private static final int FIRST_PORT = 7000;

    private final List<Process> holders = new ArrayList<>();
    private final List<ChildJvm> children = new ArrayList<>();
    private Process hub;
    private int jobs;

    private Namespaces() {}

    /** Skips the test, in the manner of {@link Prerequisites}, where namespaces cannot be made. */
    public static Namespaces create(int hosts, int networks) {
        Prerequisites.requireProgram("ip", "iproute2");
        Prerequisites.requireProgram("nsenter", "util-linux");
        Namespaces made = new Namespaces();
        try {
            made.build(hosts, networks);
            return made;
        } catch (RuntimeException | Error e) {
            made.close();
            throw e;
        }
    }

    public static String nic(int network) {
        return "net" + network;
    }

    public static String address(int host, int network) {
        return "10." + network + ".0." + (host + 1);
    }

    /** Returns the words that run the command after them on a host. */
    public List<String> on(int host) {
        return enter(holders.get(host));
    }

    /** Starts a JVM on a host, where UCX may use every interface. Closing the namespaces kills it. */
    public ChildJvm start(int host, Map<String, String> environment, String main, String... arguments) {
        Map<String, String> all = new HashMap<>(Map.of("UCX_NET_DEVICES", "all"));
        all.putAll(environment);
        ChildJvm child = ChildJvm.startUnder(on(host), List.of(), all, main, arguments);
        children.add(child);
        return child;
    }

    /** Returns each rank's variables for a new job with rank {@code r} on {@code hostOfRank[r]}, met on network 0. */
    public List<Map<String, String>> job(int... hostOfRank) {
        String rendezvous = address(hostOfRank[0], 0) + ":" + (FIRST_PORT + jobs++);
        String secret = UUID.randomUUID().toString();
        List<Map<String, String>> ranks = new ArrayList<>();
        for (int host : hostOfRank) {
            ranks.add(new HashMap<>(Map.of(
                    "GDA_RANK",
                    Integer.toString(ranks.size()),
                    "GDA_SIZE",
                    Integer.toString(hostOfRank.length),
                    "GDA_RENDEZVOUS",
                    rendezvous,
                    "GDA_SECRET",
                    secret,
                    "GDA_HOST",
                    "host" + host)));
        }
        return ranks;
    }

    /** Starts a {@link #job} whose ranks each have further variables. */
    public List<ChildJvm> launch(
            int[] hostOfRank, IntFunction<Map<String, String>> further, String main, String... arguments) {
        List<ChildJvm> ranks = new ArrayList<>();
        for (Map<String, String> variables : job(hostOfRank)) {
            variables.putAll(further.apply(ranks.size()));
            ranks.add(start(hostOfRank[ranks.size()], variables, main, arguments));
        }
        return ranks;
    }

    /** Drops all of a host's packets on one network, with no sign to either side, as a broken switch does. */
    public void cut(int host, int network) {
        shell(hub, "ip link set " + port(host, network) + " nomaster");
    }

    public void mend(int host, int network) {
        shell(hub, "ip link set " + port(host, network) + " master " + nic(network));
    }

    /** Returns how many bytes a host has sent on one network. */
    public long bytesSent(int host, int network) {
        String line = shell(holders.get(host), "grep " + nic(network) + ": /proc/net/dev");
        return Long.parseLong(line.split(":", -1)[1].strip().split(" +", -1)[8]);
    }

    /** Runs a shell script on a host, and returns what it prints. */
    public String shell(int host, String script) {
        return shell(holders.get(host), script);
    }

    @Override
    public void close() {
        children.forEach(ChildJvm::close);
        holders.forEach(Process::destroyForcibly);
        if (hub != null) {
            hub.destroyForcibly();
        }
    }

    private void build(int hosts, int networks) {
        hub = hold(List.of("unshare", "--map-root-user", "--net", "--mount"));
        for (int host = 0; host < hosts; host++) {
            holders.add(hold(concat(enter(hub), "unshare", "--net", "--mount")));
            // UCX looks for interfaces in /sys, which shows those of the namespace that mounted it.
            shell(host, "ip link set lo up; mount -t sysfs sysfs /sys");
        }
        for (int network = 0; network < networks; network++) {
            String nic = nic(network);
            shell(hub, "ip link add name " + nic + " up type bridge");
            for (int host = 0; host < hosts; host++) {
                shell(
                        hub,
                        "ip link add name %s master %s up type veth peer name %s netns %d"
                                .formatted(
                                        port(host, network),
                                        nic,
                                        nic,
                                        holders.get(host).pid()));
                shell(host, "ip address add %s/24 dev %s; ip link set %2$s up".formatted(address(host, network), nic));
            }
        }
        awaitCarriers();
    }

    /** The kernel may take a second to notice a carrier, and UCX skips an interface that has none. */
    public void awaitCarriers() {
        Eventually.await(
                "the interfaces to come up",
                () -> Stream.concat(Stream.of(hub), holders.stream())
                        .allMatch(holder -> shell(holder, "ip -br link")
                                .lines()
                                .allMatch(line -> !line.matches("(net|host|docker|br).*") || line.contains(" UP "))));
    }

    private static Process hold(List<String> command) {
        try {
            Process holder = new ProcessBuilder(concat(command, "sh", "-c", "echo ready; exec cat"))
                    .redirectErrorStream(true)
                    .start();
            String answer = holder.inputReader().readLine();
            Prerequisites.require("ready".equals(answer), "this user cannot make network namespaces: " + answer);
            return holder;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static String shell(Process holder, String script) {
        return CCompiler.run(concat(enter(holder), "sh", "-ec", script));
    }

    private static List<String> enter(Process holder) {
        String target = "--target=" + holder.pid();
        return List.of("nsenter", target, "--user", "--net", "--mount", "--wd", "--preserve-credentials");
    }

    private static String port(int host, int network) {
        return "host" + host + nic(network);
    }

    private static List<String> concat(List<String> first, String... rest) {
        return Stream.concat(first.stream(), Stream.of(rest)).toList();
    }
}
