package dev.gda.it.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.it.cli.Command;
import dev.gda.link.Addresses;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.RemoteBuffer;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Namespaces;
import dev.gda.testing.Prerequisites;
import dev.gda.testing.Ucx;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletionException;
import java.util.function.IntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Default settings on two hosts whose first interface leads nowhere, and which each have a docker0 with the same
 * address. Only the last network, which has IPv6 addresses too, joins them.
 */
@FullMatrixOnly
class OrdinaryNetworksTest {
    private static final String GOOD = Namespaces.address(0, 1);

    private Namespaces hosts;

    @BeforeEach
    void makeHosts() {
        Ucx.require();
        hosts = Namespaces.create(2, 2);
        for (int host = 0; host < 2; host++) {
            hosts.shell(host, """
                    ip link add docker0 up type bridge; ip address add 172.17.0.1/16 dev docker0
                    ip link add v0 up master docker0 type veth peer name v1; ip link set v1 up
                    ip address add fd01::%d/64 dev net1 nodad
                    """.formatted(host + 1));
        }
        hosts.cut(1, 0);
        hosts.awaitCarriers();
    }

    @AfterEach
    void removeHosts() {
        if (hosts != null) {
            hosts.close();
        }
    }

    @ParameterizedTest
    @CsvSource({"system, 10.1.0.1", "second, 10.1.0.1", "system, [fd01::1]", "second, [fd01::1]"})
    void dataTakesTheNetworkOnWhichTheRanksMet(String library, String address) {
        if (address.startsWith("[")) {
            hosts.shell(1, "ip address del 10.1.0.2/24 dev net1; ip address add 10.7.0.2/24 dev net1");
        }
        assertJobRuns(_ -> Map.of("GDA_RENDEZVOUS", address + ":7000", "GDA_UCX_LIBRARY", Ucx.library(library)), 0, 1);
    }

    @Test
    void theRanksMayMeetOnABridge() {
        hosts.shell(
                0,
                "ip address flush dev net1; ip link add br0 up type bridge; ip link set net1 master br0;"
                        + " ip address add " + GOOD + "/24 dev br0");
        hosts.awaitCarriers();
        assertJobRuns(_ -> Map.of("GDA_RENDEZVOUS", GOOD + ":7000", "GDA_UCX_LIBRARY", Ucx.secondLibrary()), 0, 1);
    }

    @Test
    void aHostsOwnNameMayMeanALoopbackAddress(@TempDir Path folder) throws IOException {
        Path own = Files.writeString(folder.resolve("own"), "127.0.1.1 first\n");
        Path others = Files.writeString(folder.resolve("others"), GOOD + " first\n");
        assertJobRuns(
                rank -> Map.of(
                        "GDA_RENDEZVOUS",
                        "first:7000",
                        "JDK_JAVA_OPTIONS",
                        "-Djdk.net.hosts.file=" + (rank < 2 ? own : others)),
                0,
                0,
                1);
    }

    @Test
    void ranksOfMpiexecFindTheNetworkThatTheyShare() {
        Prerequisites.requireProgram("mpiexec.mpich", "mpich");
        List<Object> words = new ArrayList<>(List.of("mpiexec.mpich"));
        for (int host : new int[] {0, 1, 0}) {
            words.addAll(List.of(words.size() > 1 ? ":" : "-l", "-n", 1));
            words.addAll(hosts.on(host));
            words.addAll(List.of(Command.GDA, "java", Scenes.class, "signals"));
        }
        assertThat(Command.of(words.toArray())
                        .env("UCX_NET_DEVICES", null)
                        .run()
                        .succeeded()
                        .lines())
                .containsExactlyInAnyOrder("[0] finished", "[1] finished", "[2] finished");
    }

    @Test
    void aJobOnOneHostKeepsItsDataOnLoopback() {
        List<ChildJvm> ranks =
                hosts.launch(new int[] {0, 0}, _ -> Map.of("GDA_PROVIDER", "ucx"), Scenes.class.getName(), "wait-get");
        ranks.forEach(rank -> rank.expect("ready"));
        // Each has a control port where the ranks were told to meet, and UCX's.
        assertThat(listening(0)).containsExactlyInAnyOrder("10.0.0.1", "10.0.0.1", "127.0.0.1", "127.0.0.1");
    }

    @Test
    void aFailureToConnectNamesTheAddressAndTheSetting() {
        Map<String, String> impatient = Map.of("GDA_STARTUP", "2s");
        List<Map<String, String>> job = hosts.job(0, 1);
        job.get(1).putAll(impatient);
        assertThat(hosts.start(1, job.get(1), Scenes.class.getName()).expect("failed"))
                .contains("10.0.0.1:7000", "GDA_RENDEZVOUS");

        Map<String, String> deadEnd = Map.of("GDA_DEVICES", "net0", "GDA_LIVENESS", "2s");
        assertThat(fetch(1, serve(GOOD, deadEnd), deadEnd)).contains("at 10.0.0.1 (net0) from 10.0.0.2", "GDA_DEVICES");
    }

    @ParameterizedTest
    @CsvSource({"127.0.0.1, 0", "10.1.0.1, 1", "[fd01::1], 1"})
    void aNodeOpensPortsOnlyOnItsOwnAddress(String address, int clientHost) {
        String server = serve(address, Map.of());
        assertThat(fetch(clientHost, server, Map.of())).isEqualTo("42 over ucx");
        assertThat(listening(0)).hasSize(2).containsOnly(address);
    }

    @Test
    void aNodeOnAllAddressesServesEachClientOnItsNetwork() {
        String port = serve("0.0.0.0", Map.of()).replaceAll(".*:", ":");
        assertThat(List.of(fetch(1, GOOD + port, Map.of()), fetch(0, "127.0.0.1" + port, Map.of())))
                .containsOnly("42 over ucx");
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aNodeOnASecondAddressOpensNoPortOnTheFirstUnlessAllowed(boolean allowed) {
        hosts.shell(0, "ip address add 10.1.0.9/24 dev net1");
        String outcome = fetch(1, serve("10.1.0.9", allowed ? Map.of("GDA_DEVICES", "net1") : Map.of()), Map.of());
        if (allowed) {
            assertThat(outcome).isEqualTo("42 over ucx");
        } else {
            assertThat(outcome).contains("first address", "10.1.0.9", "GDA_DEVICES");
            assertThat(listening(0)).containsExactly("10.1.0.9");
        }
    }

    private void assertJobRuns(IntFunction<Map<String, String>> further, int... hostOfRank) {
        for (ChildJvm rank : hosts.launch(hostOfRank, further, Scenes.class.getName(), "signals")) {
            assertThat(rank.awaitSuccess()).endsWith("finished\n").doesNotContain("UCX  ");
        }
    }

    private String serve(String address, Map<String, String> further) {
        return start(0, further, "serve", address + ":0").expect("listening");
    }

    private String fetch(int host, String server, Map<String, String> further) {
        ChildJvm client = start(host, further, "fetch", server);
        String outcome = client.expect("got");
        client.awaitSuccess();
        return outcome;
    }

    private ChildJvm start(int host, Map<String, String> further, String... arguments) {
        Map<String, String> variables = new HashMap<>(further);
        variables.putAll(Map.of("GDA_SECRET", "a secret for this test only", "GDA_PROVIDER", "ucx"));
        return hosts.start(host, variables, Peer.class.getName(), arguments);
    }

    private List<String> listening(int host) {
        return hosts.shell(host, "ss -Hltn")
                .lines()
                .map(line -> line.split(" +", -1)[3].replaceAll(":\\d+$", "").replaceAll("^\\[::ffff:(.*)]$", "$1"))
                .toList();
    }

    static final class Peer {
        public static void main(String[] arguments) {
            InetSocketAddress address = Node.address(arguments[1]);
            try (Node node = Node.open()) {
                if (arguments[0].equals("serve")) {
                    LocalBuffer data = node.allocate(8, Access.ALL);
                    data.segment().fill((byte) 42);
                    System.out.println("listening "
                            + Addresses.format(node.listen(address, peer -> peer.send(peer.describe(data)))));
                    IO.readln();
                    return;
                }
                Connection server = node.connect(address).join();
                RemoteBuffer data = server.importBuffer(server.receive().join());
                System.out.println(
                        "got " + server.atomicFetchAdd(data, 0, 0).join().byteValue() + " over " + server.provider());
            } catch (CompletionException | GdaException e) {
                System.out.println("got " + e.getMessage());
            }
        }
    }
}
