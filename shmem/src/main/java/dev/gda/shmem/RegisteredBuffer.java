package dev.gda.shmem;

/** The caller's memory, registered by {@link Shmem#register}. Any thread may close it. */
public final class RegisteredBuffer implements AutoCloseable {
    private final Runnable deregister;

    RegisteredBuffer(Runnable deregister) {
        this.deregister = deregister;
    }

    /** Waits for the transfers that any context has begun, and deregisters the memory. If it throws, nothing has changed. */
    @Override
    public void close() {
        deregister.run();
    }
}
