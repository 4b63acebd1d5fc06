package dev.gda.shmem;

/** The caller's memory, registered by {@link Shmem#register}. Any thread may close it. */
public final class RegisteredBuffer implements AutoCloseable {
    private final Runnable deregister;

    RegisteredBuffer(Runnable deregister) {
        this.deregister = deregister;
    }

    /** Deregisters the memory. First quiet the contexts that have used it; free it only afterwards. */
    @Override
    public void close() {
        deregister.run();
    }
}
