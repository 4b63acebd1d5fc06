package dev.gda.it.sim;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Post;
import dev.gda.api.PostFailedException;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.proxy.CommandRing;
import dev.gda.proxy.ProxyDevice;
import dev.gda.proxy.RingProducer;
import dev.gda.sim.Simulation;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** A transfer that takes several requests, and has only its first or its last bytes outside a region, writes nothing. */
class OverrunTest {
    private static final Simulation NIC = Simulation.of(Simulation.Family.MLX5).largestMessage(1000);
    private static final byte LOCAL = 1;
    private static final byte REMOTE = 2;

    @ParameterizedTest
    @CsvSource({"8, 0, LOCAL_PROTECTION", "0, 8, REMOTE_ACCESS", "-8, 0, LOCAL_PROTECTION", "0, -8, REMOTE_ACCESS"})
    void onABareQueuePair(long localOffset, long remoteOffset, Status status) {
        try (Pair pair = filled()) {
            long here = pair.local.address() + localOffset;
            long there = pair.remote.address() + remoteOffset;
            int localKey = pair.local.key();
            int key = pair.remote.key();
            for (Runnable post : List.<Runnable>of(
                    () -> pair.queue.put(here, localKey, there, key, Pair.SIZE, Post.DEFAULT),
                    () -> pair.queue.get(here, localKey, there, key, Pair.SIZE, Post.DEFAULT),
                    () -> pair.queue.tryPut(here, localKey, there, key, Pair.SIZE, Post.DEFAULT, 0),
                    () -> pair.queue.tryGet(here, localKey, there, key, Pair.SIZE, Post.DEFAULT, 0))) {
                pair.connect(QueuePairOptions.DEFAULT);
                assertThatThrownBy(() -> {
                            post.run();
                            pair.queue.quiet();
                        })
                        .isInstanceOfSatisfying(
                                PostFailedException.class,
                                failure -> assertThat(failure.status()).isEqualTo(status));
                assertUntouched(pair);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"8, 0, LOCAL_ACCESS", "0, 8, REMOTE_ACCESS"})
    void throughABorrowedProxy(long localOffset, long remoteOffset, String error) {
        try (Pair pair = filled();
                ProxyDevice proxy = ProxyDevice.borrow(pair.origin, Settings.defaults());
                CommandRing ring = proxy.attach(List.of(pair.queue), 2, 0)) {
            RingProducer producer = ring.producer();
            long here = pair.local.address() + localOffset;
            long there = pair.remote.address() + remoteOffset;
            long put = producer.put(0, here, pair.local.key(), there, pair.remote.key(), Pair.SIZE, 0);
            assertThatThrownBy(() -> producer.await(0, put)).hasMessageContaining("failed with " + error);
            assertUntouched(pair);
        }
    }

    private static Pair filled() {
        Pair pair = new Pair(NIC);
        pair.local.segment().fill(LOCAL);
        pair.exposed.segment().fill(REMOTE);
        return pair;
    }

    private static void assertUntouched(Pair pair) {
        assertThat(pair.local.segment().toArray(JAVA_BYTE)).containsOnly(LOCAL);
        assertThat(pair.exposed.segment().toArray(JAVA_BYTE)).containsOnly(REMOTE);
    }
}
