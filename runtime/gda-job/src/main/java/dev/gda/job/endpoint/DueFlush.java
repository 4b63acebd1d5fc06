package dev.gda.job.endpoint;

import dev.gda.api.failure.Failures;
import dev.gda.job.fabric.GpuDevices.Place;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * A NIC's writes to a GPU, whose flush is put off until something depends on it. One flush does for all windows on that
 * GPU. Thread-safe: while writes go to one window, noting them is a load.
 */
final class DueFlush {
    private final Consumer<Place> post;

    /** Held while a flush is posted, so that no thread goes on, or closes its window, before it is on the queue. */
    private final ReentrantLock posting = new ReentrantLock();

    private volatile @Nullable Place written;

    DueFlush(Consumer<Place> post) {
        this.post = post;
    }

    /** Returns the window last written, unless a flush has followed. All that is not flushed lies on its GPU. */
    @Nullable
    Place written() {
        return written;
    }

    /** Call it once the write is posted. Whoever then clears the note posts a flush behind that write. */
    @SuppressWarnings("ReferenceEquality") // a table hands out one object for each window
    void note(Place place) {
        if (written != place) {
            replace(place);
        }
    }

    void postIfDue() {
        // In this order: a note is cleared under the lock, which is held until its flush is posted.
        if (written != null || posting.isLocked()) {
            replace(null);
        }
    }

    private void replace(@Nullable Place next) {
        if (!posting.tryLock()) {
            try {
                posting.lockInterruptibly(); // the holder waits only for room, as long as any post may
            } catch (InterruptedException e) {
                Thread.currentThread().interrupt();
                throw Failures.interrupted("another thread's operation on this context");
            }
        }
        Place last = written;
        try {
            if (last != null && (next == null || !next.sharesGpuWith(last))) {
                written = null;
                post.accept(last);
            }
            written = next;
        } catch (RuntimeException e) {
            written = last;
            throw e;
        } finally {
            posting.unlock();
        }
    }
}
