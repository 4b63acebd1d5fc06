package dev.gda.it.shmem;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.api.GdaException;
import dev.gda.shmem.Context;
import dev.gda.testing.Eventually;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A blocking get that has thrown is over: its caller may use the buffer for something else. */
class InterruptedGetTest {
    private static final int BYTES = 4096;
    private static final byte THEIRS = 1;
    private static final byte REUSED = 2;

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void nothingLandsAfterwardsAndOtherGetsDo(boolean proxied) {
        Setup slow = Setup.MLX5.with("sim.delay", "5ms");
        (proxied ? slow.proxied() : slow).unchecked().launch(2, shmem -> {
            MemorySegment block = shmem.malloc(BYTES).fill(THEIRS);
            MemorySegment registered = shmem.malloc(BYTES);
            shmem.barrierAll();
            if (shmem.myPe() == 0) {
                try (Context context = shmem.createContext()) {
                    for (MemorySegment dest : List.of(MemorySegment.ofArray(new byte[BYTES]), registered)) {
                        check(context, dest, block, () -> context.get(dest, block, 1));
                        check(context, dest, block, () -> context.getStrided(dest, 512, block, 512, 64, 8, 1));
                    }
                }
            }
            shmem.barrierAll();
        });
    }

    private static void check(Context context, MemorySegment dest, MemorySegment block, Runnable get) {
        get.run(); // connects, so that the interrupt meets the wait for the data
        MemorySegment other = MemorySegment.ofArray(new byte[BYTES]);
        Eventually.await("an interrupted get", () -> {
            context.getNbi(other.fill((byte) 0), block, 1);
            Thread.currentThread().interrupt();
            Throwable thrown = catchThrowable(get::run);
            assertThat(Thread.interrupted()).isTrue();
            if (thrown != null) {
                assertThat(thrown).isInstanceOf(GdaException.class).hasMessageContaining("Interrupted");
            }
            return thrown != null;
        });
        dest.fill(REUSED);
        context.quiet();
        assertThat(dest.toArray(JAVA_BYTE)).containsOnly(REUSED);
        assertThat(other.toArray(JAVA_BYTE)).containsOnly(THEIRS);
    }
}
