package dev.gda.api.concurrent;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Progress;
import java.time.Duration;
import org.junit.jupiter.api.Test;

class WaiterTest {
    private static final Progress IDLE = new Progress() {
        @Override
        public void poll() {}

        @Override
        public boolean rest() {
            return true;
        }
    };

    @Test
    void onASharedCoreADeviceIsPolledOnceBeforeTheFirstYield() {
        Waiter waiter = new Waiter(Duration.ZERO, IDLE);
        assertThat(spins(waiter)).isGreaterThan(100);
        assertThat(spins(waiter.withSharedCore())).isOne();
        assertThat(spins(waiter.withSharedCore().another())).isOne();
    }

    @Test
    void aWaitWithNoDeviceSpinsAsLongOnASharedCore() {
        assertThat(spins(new Waiter(Duration.ZERO).withSharedCore())).isGreaterThan(100);
    }

    private static int spins(Waiter waiter) {
        int spins = 0;
        for (long wait = waiter.pause(Waiter.BEGIN); !Waiter.isSlow(wait); wait = waiter.pause(wait)) {
            spins++;
        }
        return spins;
    }
}
