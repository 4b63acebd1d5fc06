package dev.gda.shmem.collective;

import org.jspecify.annotations.Nullable;

/** What a PE's threads do at each step of a wait on a word, a lock or a team. It runs no user's code, and never waits. */
public final class WaitHook {
    private volatile @Nullable Runnable step;

    public void set(@Nullable Runnable step) {
        this.step = step;
    }

    public boolean isSet() {
        return step != null;
    }

    public void run() {
        Runnable present = step;
        if (present != null) {
            present.run();
        }
    }
}
