package dev.gda.it.shmem;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.shmem.Context;
import dev.gda.shmem.Shmem;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

/** Closing quiets a context, which must not happen beside a call of the thread that uses it without a lock. */
class CloseDuringUseTest {
    private static final int ROUNDS = 40;
    private static final int BYTES = 256 << 10;

    @Test
    void aPrivateContextsUserGetsWholeResultsUntilItIsRefused() {
        Setup.MLX5.launch(2, shmem -> {
            MemorySegment block = shmem.malloc(BYTES).fill((byte) 1);
            shmem.barrierAll();
            for (int round = 0; round < ROUNDS && shmem.myPe() == 0; round++) {
                race(shmem, block);
            }
            shmem.barrierAll();
        });
    }

    private static void race(Shmem shmem, MemorySegment block) {
        Context context = shmem.createContext();
        AtomicLong gets = new AtomicLong();
        CompletableFuture<Void> user = CompletableFuture.runAsync(
                () -> {
                    MemorySegment copy = MemorySegment.ofArray(new byte[BYTES]);
                    while (true) {
                        context.getNbi(copy.fill((byte) 0), block, 1);
                        context.quiet();
                        assertThat(copy.mismatch(block)).isEqualTo(-1);
                        gets.incrementAndGet();
                    }
                },
                task -> Thread.ofPlatform().daemon().start(task));
        Eventually.await("a get", () -> gets.get() > 0 || user.isDone());
        context.close();
        assertThat(user.handle((_, e) -> e.getCause()).join())
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("closed");
    }
}
