package dev.gda.shmem.collective;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static org.junit.platform.commons.support.ReflectionSupport.tryToReadFieldValue;

import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.shmem.Shmem;
import java.time.Duration;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

class StepBufferTest {
    @Test
    @Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void aWaitEndsThoughAStrayPutHasLeftTooLargeANumber() {
        assumeTrue(System.getProperty("only", "shm").equals("shm"));
        Settings settings = Settings.builder()
                .provider("shm")
                .timeout(Duration.ofSeconds(2))
                .build();
        assertThatThrownBy(() -> Shmem.launch(2, settings, shmem -> {
                    if (shmem.myPe() == 0) {
                        TeamScratch scratch = (TeamScratch) field(field(shmem.world(), "collectives"), "scratch");
                        for (int slot = 0; slot < ScratchLayout.SLOTS; slot++) {
                            int number = ScratchLayout.header(1, slot) + ScratchLayout.NUMBER;
                            scratch.local().set(JAVA_LONG, number, Long.MAX_VALUE);
                        }
                        shmem.barrierAll();
                    }
                    while (shmem.job().failures().isEmpty()) {
                        Thread.sleep(5);
                    }
                }))
                .isInstanceOf(GdaTimeoutException.class)
                .hasMessageContaining("PE 1 in barrierAll");
    }

    private static Object field(Object owner, String name) throws Exception {
        return tryToReadFieldValue(owner.getClass().getDeclaredField(name), owner)
                .get();
    }
}
