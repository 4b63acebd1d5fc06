package dev.gda.shm.queue;

import dev.gda.shm.region.RequestError;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The requests of a queue pair that the posting thread has not carried out itself. They count from 0 and finish in that
 * order. The posting thread adds them, and one thread at a time finishes them.
 */
final class RequestQueue {
    final int depth;

    volatile long queued;
    volatile long finished;

    /** Why the oldest request will never finish, if so. */
    volatile @Nullable RequestError error;

    private WorkRequest[] requests = new WorkRequest[0];

    RequestQueue(int depth) {
        this.depth = depth;
    }

    int slot(long count) {
        return (int) (count % depth);
    }

    WorkRequest get(long count) {
        return requests[slot(count)];
    }

    /** Returns the request to fill in before {@link #queued} steps. */
    WorkRequest next() {
        if (requests.length == 0) {
            requests = new WorkRequest[depth];
        }
        WorkRequest request = Objects.requireNonNullElseGet(get(queued), WorkRequest::new);
        requests[slot(queued)] = request;
        return request;
    }
}
