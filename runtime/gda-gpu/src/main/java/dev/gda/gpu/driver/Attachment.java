package dev.gda.gpu.driver;

/**
 * Memory of the host or of another rank, for as long as kernels can reach it. Close it once.
 *
 * @param address where kernels find the first byte
 */
public record Attachment(long address, Runnable detach) implements AutoCloseable {
    @Override
    public void close() {
        detach.run();
    }
}
