package dev.gda.gpu.driver;

/** The host's side of a context in which kernels communicate. Streams tell it of the kernels that it is given to. */
public interface KernelMonitor {
    /** Called before each launch. */
    void launching(Streams.Stream stream);

    /** Called now and then by a thread that has been waiting for the stream for a while. */
    void stillRunning();

    /** Throws why the kernels' waits have ended, if they have. */
    void check();

    void abort(RuntimeException cause);
}
