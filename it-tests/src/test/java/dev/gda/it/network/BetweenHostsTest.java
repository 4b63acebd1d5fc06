package dev.gda.it.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Namespaces;
import dev.gda.testing.Ucx;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Jobs on two network namespaces. The ranks meet on one network, and UCX is given the other. */
@FullMatrixOnly
class BetweenHostsTest {
    private static final int CONTROL = 0;
    private static final int DATA = 1;
    private static final int[] ONE_EACH = {0, 1};
    private static final int[] TWO_EACH = {0, 0, 1, 1};
    private static final Duration LIVENESS = Duration.ofSeconds(2);

    /** Far below the default liveness limit and TCP's own, so only the limit given can have ended a wait. */
    private static final Duration ON_A_LOADED_MACHINE = LIVENESS.plusSeconds(12);

    private static final Map<String, String> IMPATIENT = Map.of("GDA_LIVENESS", LIVENESS.toMillis() + "ms");
    private static final Map<String, String> NO_LIBRARY = Map.of("GDA_UCX_LIBRARY", "/nowhere/libucp.so.0");

    private Namespaces hosts;

    @BeforeEach
    void makeHosts() {
        Ucx.require();
        hosts = Namespaces.create(2, 2);
    }

    @AfterEach
    void removeHosts() {
        if (hosts != null) {
            hosts.close();
        }
    }

    @ParameterizedTest
    @CsvSource({"system,auto,CPU", "second,emulated,EMULATED"})
    void aMixedJobMovesEveryKindOfBufferAndHasOneAtomicityDomain(String library, String atomics, String mode) {
        Map<String, String> variables = Map.of("GDA_UCX_LIBRARY", Ucx.library(library), "GDA_ATOMICS", atomics);
        List<ChildJvm> ranks = launch(TWO_EACH, _ -> variables, "buffers", "atomics", "signals", "collectives");

        assertAllFinish(ranks);
        assertThat(ranks.getFirst().output())
                .contains(
                        "Using shm within a host and ucx between hosts", "Passed over: ", "verbs", "Atomics: " + mode);
    }

    @Test
    void onlyTrafficToTheOtherHostUsesTheNetwork() {
        List<ChildJvm> ranks = launch(TWO_EACH, _ -> Map.of(), "routes", "bulk-near", "bulk-far");

        assertThat(ranks.stream().map(rank -> rank.expect("maps"))).containsExactly("01", "01", "23", "23");
        assertThat(bytesOfNextPut(ranks.getFirst())).isLessThan(Scenes.BULK_BYTES / 100);
        assertThat(bytesOfNextPut(ranks.getFirst())).isGreaterThan(Scenes.BULK_BYTES);
        assertThat(hosts.bytesSent(0, CONTROL)).isLessThan(Scenes.BULK_BYTES / 10);
        assertAllFinish(ranks);
    }

    @ParameterizedTest
    @ValueSource(strings = {"system", "second"})
    void operationsCompleteWhileARankSleepsOrComputes(String library) {
        List<ChildJvm> ranks =
                launch(ONE_EACH, _ -> Map.of("GDA_UCX_LIBRARY", Ucx.library(library)), "sleep", "compute");

        for (int scene = 0; scene < 2; scene++) {
            ranks.get(1).expect("away");
            ranks.get(0).expect("received");
            ranks.get(0).send("go on");
            ranks.get(0).expect("served");
            ranks.get(1).send("come back");
        }
        assertAllFinish(ranks);
    }

    @Test
    void aKilledPeerEndsTheWaitsOnBothHosts() {
        List<ChildJvm> ranks = launch(TWO_EACH, _ -> Map.of(), "wait-barrier");
        ranks.forEach(rank -> rank.expect("ready"));
        List<ChildJvm> survivors = ranks.subList(0, 3);

        survivors.forEach(rank -> rank.send("wait"));
        ranks.get(3).kill();

        assertThat(failuresOf(survivors))
                .allSatisfy(failure -> assertThat(failure).contains("PeerFailedException", "Rank 3"));
    }

    @ParameterizedTest
    @CsvSource({"wait-get,second", "wait-barrier,system", "wait-reply,system", "wait-context,system"})
    void aCutDataLinkEndsEveryWait(String scene, String library) {
        Map<String, String> variables =
                Map.of("GDA_LIVENESS", IMPATIENT.get("GDA_LIVENESS"), "GDA_UCX_LIBRARY", Ucx.library(library));
        List<ChildJvm> ranks = launch(ONE_EACH, _ -> variables, scene);
        ranks.forEach(rank -> rank.expect("ready"));

        hosts.cut(1, DATA);
        ranks.forEach(rank -> rank.send("wait"));

        assertThat(failuresOf(ranks)).allSatisfy(failure -> assertThat(failure).contains("GDA_LIVENESS"));
    }

    @Test
    void aHostThatIsCutOffEndsEveryWait() {
        List<ChildJvm> ranks = launch(ONE_EACH, _ -> IMPATIENT, "wait-reply");
        ranks.forEach(rank -> rank.expect("ready"));

        hosts.cut(1, DATA);
        hosts.cut(1, CONTROL);
        ranks.forEach(rank -> rank.send("wait"));

        assertThat(failuresOf(ranks)).allSatisfy(failure -> assertThat(failure).containsIgnoringCase("rank "));
    }

    @Test
    void aHostWithoutTheLibraryFailsAllRanksWithTheCure() {
        List<ChildJvm> ranks = launch(ONE_EACH, rank -> rank == 1 ? NO_LIBRARY : Map.of());

        for (ChildJvm rank : ranks) {
            assertThat(rank.expect("failed"))
                    .contains("spans several hosts", "verbs on rank 0", "ucx on rank 1", "/nowhere", "libucx0");
        }
    }

    @Test
    void anInterfaceThatIsDownFailsAllRanksWithTheCure() {
        hosts.shell(1, "ip link set " + Namespaces.nic(DATA) + " down");
        List<ChildJvm> ranks = launch(ONE_EACH, _ -> Map.of("GDA_PROVIDER", "ucx"));

        for (ChildJvm rank : ranks) {
            assertThat(rank.expect("failed")).contains("ucx on rank 1", "net1 is down", "GDA_DEVICES");
        }
    }

    @Test
    void allRanksMoveOnWhenOneLacksTheLibrary() {
        Map<String, String> has = Map.of("GDA_PROVIDER", "ucx,shm");
        Map<String, String> lacks = Map.of("GDA_PROVIDER", "ucx,shm", "GDA_UCX_LIBRARY", "/nowhere/libucp.so.0");
        List<ChildJvm> ranks = launch(new int[] {0, 0}, rank -> rank == 1 ? lacks : has, "routes", "signals");

        assertThat(ranks.stream().map(rank -> rank.expect("maps"))).containsExactly("01", "01");
        assertAllFinish(ranks);
        assertThat(ranks.getFirst().output()).contains("Using shm", "Passed over: ucx on rank 1");
    }

    private List<ChildJvm> launch(int[] hostOfRank, IntFunction<Map<String, String>> further, String... scenes) {
        IntFunction<Map<String, String>> variables = rank -> {
            Map<String, String> all = new HashMap<>(further.apply(rank));
            all.put("GDA_DEVICES", Namespaces.nic(DATA));
            all.put("JDK_JAVA_OPTIONS", "-Dorg.slf4j.simpleLogger.log.dev.gda.job=info");
            return all;
        };
        return hosts.launch(hostOfRank, variables, Scenes.class.getName(), scenes);
    }

    private long bytesOfNextPut(ChildJvm sender) {
        sender.expect("bulk next");
        long before = hosts.bytesSent(0, DATA);
        sender.send("put");
        sender.expect("bulk sent");
        long after = hosts.bytesSent(0, DATA);
        sender.send("go on");
        return after - before;
    }

    private static List<String> failuresOf(List<ChildJvm> ranks) {
        long start = System.nanoTime();
        List<String> failures =
                ranks.stream().map(rank -> rank.expect("failed")).toList();
        ranks.forEach(ChildJvm::awaitSuccess);
        assertThat(Duration.ofNanos(System.nanoTime() - start)).isLessThan(ON_A_LOADED_MACHINE);
        return failures;
    }

    private static void assertAllFinish(List<ChildJvm> ranks) {
        for (ChildJvm rank : ranks) {
            assertThat(rank.awaitSuccess()).endsWith("finished\n").doesNotContain("UCX  ");
        }
    }
}
