package dev.gda.shmem;

/** The caller's memory, registered by {@link Shmem#register}. Any thread may close it. */
public interface RegisteredBuffer extends AutoCloseable {
    /** Deregisters the memory. First quiet the contexts that have used it; free it only afterwards. */
    @Override
    void close();
}
