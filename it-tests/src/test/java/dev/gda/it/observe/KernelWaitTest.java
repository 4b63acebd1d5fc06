package dev.gda.it.observe;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.GdaTimeoutException;
import dev.gda.api.Settings;
import dev.gda.gin.Gin;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.Kernel;
import dev.gda.job.Job;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import org.junit.jupiter.api.Test;

@FullMatrixOnly
class KernelWaitTest {
    private static final String SOURCE = """
            #include <gda/gin.h>
            extern "C" __global__ void await(gda::Gin gin) {
                gin.signal(gin.rank(), 2, 6);
                gin.waitSignal(2, 7);
            }
            """;

    /** On the stand-in driver. Rank 1 has no timeout, so its kernel still waits when rank 0 asks. */
    @Test
    void aKernelsTimeoutSaysItAllAndSeesTheOtherRanksKernel() {
        try (FakeGpu _ = FakeGpu.install();
                Gpu gpu = Gpu.open(0)) {
            Kernel kernel = gpu.compile(SOURCE).kernel("await");
            Job.launch(2, KernelWaitTest::settings, job -> {
                try (Gin gin = Gin.open(job.group(1, 0))) {
                    GpuContext context = GpuGin.open(gin, gpu).createContext();
                    GpuStream stream = gpu.createStream();
                    stream.launch(kernel, 1, 1, context);
                    if (job.rank() == 1) {
                        assertThatThrownBy(stream::synchronize).isInstanceOf(GdaException.class);
                        return;
                    }
                    assertThatThrownBy(stream::synchronize)
                            .isInstanceOf(GdaTimeoutException.class)
                            .hasMessageStartingWith("Rank 0 timed out")
                            .hasMessageContaining(
                                    "for signal 2 in a kernel (it is 6, against 7). Every rank is waiting");
                    job.abort("the test is over");
                }
            });
        }
    }

    private static Settings settings(int rank) {
        return Settings.builder()
                .provider("shm")
                .set("timeout", rank == 0 ? "2s" : "off")
                .build();
    }
}
