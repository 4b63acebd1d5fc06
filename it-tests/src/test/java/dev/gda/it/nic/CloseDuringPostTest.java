package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.Provider;
import dev.gda.mux.Providers;
import dev.gda.ring.Ring;
import dev.gda.ring.RingProvider;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.ring.PlainNic;
import dev.gda.testing.ring.PlainRings;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/**
 * Posts store by address, so closing must wait for all that are under way, even of threads that wrongly share the queue
 * pair. Here freed rings fault at once, and the interpreter makes each post long.
 */
class CloseDuringPostTest {
    private static final int ROUNDS = 30;
    private static final int PAGE = 4096;
    private static final int MORE_THAN_SEATS = 6;

    @Test
    void thePostThrowsAndTheJvmLives() {
        List<String> flags =
                List.of("-Xint", "-XX:ErrorFile=target/close-during-post.log", "-XX:-CreateCoredumpOnCrash");
        try (ChildJvm child = ChildJvm.start(flags, Map.of(), CloseDuringPostTest.class.getName())) {
            assertThat(child.awaitSuccess()).containsSubsequence("bnxt survived", "ionic survived", "mlx5 survived");
        }
    }

    static void main() throws InterruptedException {
        for (Provider provider : Providers.load().all()) {
            if (provider instanceof RingProvider direct
                    && direct.name().equals(direct.format().family())) {
                for (int round = 0; round < ROUNDS; round++) {
                    race(direct, round % 2 == 0 ? Post.DEFAULT : Post.THREAD_SAFE, 1);
                    race(direct, Post.DEFAULT, round % 2 == 0 ? 2 : MORE_THAN_SEATS);
                }
                System.out.println(direct.name() + " survived");
            }
        }
    }

    private static void race(RingProvider provider, int options, int threads) throws InterruptedException {
        PlainRings rings = PlainRings.of(provider.name(), 1);
        Ring plain = rings.send;
        long bytes = plain.entries().byteSize();
        MemorySegment pages = Arena.global().allocate(bytes + PAGE, PAGE);
        rings.send = new Ring(
                pages.asSlice(0, bytes), plain.stride(), 1, pages.asSlice(bytes, 8), pages.asSlice(bytes + 8, 4), 0);
        rings.onRelease = () -> assertThat(Libc.call("mprotect", pages.address(), pages.byteSize(), 0))
                .isZero();
        QueuePair queuePair = PlainNic.connected(provider.format(), rings, 256);
        CountDownLatch posting = new CountDownLatch(1);
        List<CompletableFuture<Void>> posters = Stream.generate(() -> CompletableFuture.runAsync(
                        () -> {
                            while (true) {
                                queuePair.putLong(1, 8, 1, options);
                                posting.countDown();
                            }
                        },
                        task -> Thread.ofPlatform().daemon().start(task)))
                .limit(threads)
                .toList();
        posting.await();
        // As a counter's reader would: its leaving must not hide a poster that is still inside.
        queuePair.mark(options);
        queuePair.close();
        for (CompletableFuture<Void> poster : posters) {
            Throwable failure = poster.handle((_, e) -> e.getCause()).join();
            if (!(failure instanceof IllegalStateException)) {
                throw new AssertionError(failure);
            }
        }
    }
}
