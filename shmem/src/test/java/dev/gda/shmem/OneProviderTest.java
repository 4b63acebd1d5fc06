package dev.gda.shmem;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.abort;

import dev.gda.api.Settings;
import dev.gda.api.spi.Provider;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** This module is tested with exactly one provider: shm, or the one that {@code -Donly} names. */
class OneProviderTest {
    private static final String ONLY = System.getProperty("only", "shm");
    private static final int PES = 3;
    private static final int WORDS = 5000;

    private final List<Provider> providers = Providers.load().all();

    @Test
    void noOtherIsOnThePath() {
        // The simulator brings sim-verbs itself.
        assertThat(providers.stream().map(Provider::name)).contains(ONLY).isSubsetOf(ONLY, "sim-" + ONLY, "sim-verbs");
    }

    @Test
    void aJobTransfersSignalsCountsAndReduces() {
        Shmem.launch(PES, realOrSimulated(), shmem -> {
            int next = (shmem.myPe() + 1) % PES;
            int previous = (shmem.myPe() + PES - 1) % PES;
            MemorySegment inbox = shmem.malloc(WORDS * Long.BYTES);
            MemorySegment words = shmem.malloc(2 * Long.BYTES);
            MemorySegment block = MemorySegment.ofArray(multiplesOf(shmem.myPe() + 1));

            shmem.putSignal(inbox, 0, block, 0, block.byteSize(), words, 0, 1, SignalOp.ADD, next);
            shmem.waitUntilLong(words, 0, Compare.GE, 1);
            assertThat(inbox.toArray(JAVA_LONG)).isEqualTo(multiplesOf(previous + 1));

            shmem.atomicAddLong(words, 8, 10, 0);
            shmem.barrierAll();
            assertThat(shmem.getLong(words, 8, 0)).isEqualTo(10 * PES);

            shmem.world().allReduce(block, inbox, DataType.LONG, ReduceOp.SUM);
            assertThat(block.toArray(JAVA_LONG)).isEqualTo(multiplesOf(1 + 2 + 3));
            shmem.barrierAll();
        });
    }

    private Settings realOrSimulated() {
        String reasons = "";
        for (Provider provider : providers) {
            Settings settings = Settings.builder().provider(provider.name()).build();
            try {
                provider.devices(settings);
                System.out.println("Running the job on " + provider.name() + reasons);
                return settings;
            } catch (ProviderUnavailableException e) {
                reasons += "; " + provider.name() + ": " + e.reason();
            }
        }
        System.err.println("Skipping the job" + reasons);
        return abort("No device" + reasons);
    }

    private static long[] multiplesOf(long factor) {
        return LongStream.range(0, WORDS).map(i -> i * factor).toArray();
    }
}
