package dev.gda.it.server;

import static dev.gda.it.server.Nodes.await;
import static dev.gda.it.server.Nodes.failureOf;
import static dev.gda.it.server.Nodes.fill;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Access;
import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.server.Connection;
import dev.gda.server.LocalBuffer;
import dev.gda.server.Node;
import dev.gda.server.NodeCounter;
import dev.gda.server.RemoteBuffer;
import dev.gda.server.Transfer;
import dev.gda.sim.Simulation;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import java.lang.foreign.MemorySegment;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;

/** A connection over two isolated rails. {@link ServerInGuest} runs the same on Soft-RoCE. */
class NodeRailsTest {
    private static final int SIZE = 512 << 10;
    private static final int PAGE = 16 << 10;
    private static final Simulation RAILS =
            Simulation.of(Simulation.Family.MLX5).nics(2).isolatedRails().reorder();

    private final Nodes nodes = new Nodes();
    private Nodes.Pair pair;
    private Connection connection;
    private LocalBuffer local;
    private LocalBuffer exposed;
    private RemoteBuffer remote;
    private int round;

    Settings.Builder settings(boolean ofServer) {
        return RAILS.onHost(ofServer ? "rails-server" : "rails-client").settings().toBuilder();
    }

    /** Cuts the server's cable on a rail, until the result is closed. */
    AutoCloseable cut(int rail) {
        return Simulation.cutCable("rails-server", rail);
    }

    @AfterEach
    void close() {
        nodes.close();
    }

    @Test
    void largeTransfersAreStripedAndSmallOnesAreNot() {
        connect();
        Eventually.await("both rails", () -> rails() == 2);

        roundTrip();
        assertThat(connection.bytesByDevice().values()).containsExactly((long) SIZE, (long) SIZE);
        await(connection.get(local, 0, remote, 0, 1000));
        assertThat(connection.bytesByDevice().values()).containsExactly(SIZE + 1000L, (long) SIZE);

        // The end that was connected to opens its own rails, as it needs them.
        RemoteBuffer reverse = pair.toClient().importBuffer(local.descriptor());
        Eventually.await("the server's stripes", () -> {
            await(pair.toClient().get(exposed, 0, reverse, 0, SIZE));
            return pair.toClient().bytesByDevice().values().stream().allMatch(bytes -> bytes > 0);
        });
    }

    @Test
    void whatFollowsAStripedPutTakesEffectAfterIt() {
        connect();
        Eventually.await("both rails", () -> rails() == 2);
        for (long value = 1; value <= 10; value++) {
            fill(local.segment(), value << 32);
            connection.put(remote, 0, local, 0, SIZE);
            connection.put(remote, SIZE - 16, MemorySegment.ofArray(new long[] {-value}));

            long last = await(connection.atomicFetchAdd(remote, SIZE - 8, 0));

            assertThat(last).isEqualTo(local.segment().get(JAVA_LONG, SIZE - 8));
            assertThat(exposed.segment().get(JAVA_LONG, SIZE - 16)).isEqualTo(-value);
        }
    }

    @Test
    @FullMatrixOnly
    void aConnectionOutlivesTheLossOfARailAndTakesItBack() throws Exception {
        connect();
        Eventually.await("both rails", () -> rails() == 2);
        await(connection.atomicFetchAdd(remote, 0, 1)); // through the rail that is to be lost
        fill(local.segment(), 77);
        List<CompletableFuture<?>> underWay = new ArrayList<>();
        underWay.add(connection.put(remote, 0, local, 0, SIZE));

        try (AutoCloseable _ = cut(0)) {
            underWay.add(connection.put(remote, local, Transfer.of(0, 0, SIZE).notifying(new byte[1])));
            await(pair.toClient().receive());
            assertThat(exposed.segment().mismatch(local.segment())).isEqualTo(-1);
            underWay.forEach(Nodes::await);
            assertThat(rails()).isOne();
            roundTrip();
            long word = exposed.segment().get(JAVA_LONG, 0);
            assertThat(await(connection.atomicFetchAdd(remote, 0, 1))).isEqualTo(word);
        }

        Eventually.await("the rail's return", () -> {
            roundTrip();
            return rails() == 2;
        });
        await(connection.atomicFetchAdd(remote, 0, 1));
        assertThat(connection.closed()).isNotDone();
    }

    /** Each client reaches one of the server's NICs, whose atomics do not exclude the other's. */
    @Test
    void peersOnDifferentRailsTakeTurnsWithAtomics() {
        Node server = nodes.open(settings(true));
        InetSocketAddress address = nodes.listen(server);
        LocalBuffer counter = server.allocate(8, Access.ALL);
        Nodes.Pair first = nodes.connect(address, settings(false).set("devices", "sim0"));
        Nodes.Pair second = nodes.connect(address, settings(false).set("devices", "sim1"));
        RemoteBuffer ofFirst = first.share(counter);
        RemoteBuffer ofSecond = second.share(counter);
        assertThat(await(first.toServer().atomicFetchAdd(ofFirst, 0, 1))).isZero();

        CompletableFuture<Long> waiting;
        try (var _ = first.holdUpClientsSocket()) {
            waiting = second.toServer().atomicFetchAdd(ofSecond, 0, 1);
            assertThat(failureOf(waiting.copy().orTimeout(100, TimeUnit.MILLISECONDS)))
                    .as("the turn, while the first has not heard that it is to end")
                    .isInstanceOf(TimeoutException.class);
            assertThat(await(first.toServer().atomicFetchAdd(ofFirst, 0, 1))).isOne();
        }
        assertThat(await(waiting)).isEqualTo(2);

        List<CompletableFuture<Long>> adds = new ArrayList<>();
        for (int round = 0; round < 20; round++) {
            adds.add(first.toServer().atomicFetchAdd(ofFirst, 0, 1));
            adds.add(second.toServer().atomicFetchAdd(ofSecond, 0, 1));
            await(adds.get(2 * round + round % 2));
        }
        assertThat(adds.stream().map(Nodes::await)).doesNotHaveDuplicates();
        assertThat(counter.segment().get(JAVA_LONG, 0)).isEqualTo(43);
    }

    @Test
    void aRailThatIsDownAtFirstIsPassedOverAndWithNoneLeftTheConnectionEnds() throws Exception {
        try (AutoCloseable _ = cut(0)) {
            connect();
            roundTrip();
            assertThat(rails()).isOne();

            try (AutoCloseable _ = cut(1)) {
                assertThat(failureOf(connection.get(local, 0, remote, 0, SIZE)))
                        .isInstanceOf(GdaException.class)
                        .hasMessageContaining(connection.peer());
                assertThat(failureOf(connection.closed())).hasMessageContaining("RETRIES_EXCEEDED");
            }
        }
    }

    private void connect() {
        Node server = nodes.open(settings(true));
        pair = nodes.connect(nodes.listen(server), settings(false));
        connection = pair.toServer();
        local = pair.client().allocate(SIZE, Access.ALL);
        exposed = server.allocate(SIZE, Access.ALL);
        remote = pair.share(exposed);
    }

    private long rails() {
        return connection.counters().get(NodeCounter.RAILS);
    }

    private void roundTrip() {
        int[] here = Nodes.shuffled(SIZE / PAGE, ++round);
        int[] there = Nodes.shuffled(SIZE / PAGE, -round);
        fill(local.segment(), (long) round << 32);
        await(connection.put(remote, local, Transfer.pages(PAGE, there, here)));
        Nodes.assertPages(PAGE, local.segment(), here, exposed.segment(), there);
        await(connection.get(local, 0, remote, 0, SIZE));
        assertThat(local.segment().mismatch(exposed.segment())).isEqualTo(-1);
    }
}
