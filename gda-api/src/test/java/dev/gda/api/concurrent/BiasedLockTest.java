package dev.gda.api.concurrent;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import org.junit.jupiter.api.Test;

class BiasedLockTest {
    private final BiasedLock lock = new BiasedLock(new PosterFlag());
    private volatile long count;

    @Test
    void noUpdateIsLostWhileOthersBorrowTheLock() {
        AtomicBoolean stop = new AtomicBoolean();
        var owner = CompletableFuture.supplyAsync(() -> {
            long done = 0;
            for (; !stop.get(); done++) {
                addInside();
            }
            return done;
        });
        while (count == 0) {
            Waiter.giveWay();
        }
        for (int i = 0; i < 200; i++) {
            lock.takeOver(wait -> wait);
            long before = count;
            Waiter.giveWay();
            count = before + 1;
            lock.handBack();
        }
        stop.set(true);
        assertThat(owner.join() + 200).isEqualTo(count);
    }

    @Test
    void aTakeOverThatGivesUpLeavesTheBias() {
        PosterFlag inside = lock.enter();
        CompletableFuture.runAsync(() -> assertThatIllegalStateException()
                        .isThrownBy(() -> lock.takeOver(_ -> {
                            throw new IllegalStateException("too late");
                        })))
                .join();
        inside.leave();

        assertThat(lock.enter()).isSameAs(inside);
        assertThat(lock.lock()).isNotSameAs(inside);
    }

    private void addInside() {
        PosterFlag flag = lock.enter();
        count = count + 1;
        flag.leave();
    }
}
