package dev.gda.shmem;

/**
 * Carries small items to any PE in large messages, and runs a handler on each at its owner. From {@link
 * Shmem#aggregator}.
 *
 * <p>It belongs to the thread that made it. Handlers run on that thread, one at a time and in no promised order: inside
 * {@link #push} and {@link #finish} of any of its aggregators, and while it waits in a collective of the world team for
 * the PE that pushed. So they need no lock, but must not push, or call a collective. If one throws, the job fails, and the
 * call that ran it throws that exception.
 *
 * @param <T> the type of an item
 */
public interface Aggregator<T> extends AutoCloseable {
    /**
     * Copies an item into the buffer for {@code pe}, which may be this PE. Once the buffers are full, it handles incoming
     * items until the receiver has made room.
     */
    void push(int pe, T item);

    /**
     * Returns once every PE's items have been handled, and their replies too. Collective over the world, and it ends with
     * a {@link Shmem#barrierAll}. Pushes may then begin again.
     */
    void finish();

    /** Finishes, and frees the buffers. Collective; closing the {@link Shmem} frees them too. */
    @Override
    void close();
}
