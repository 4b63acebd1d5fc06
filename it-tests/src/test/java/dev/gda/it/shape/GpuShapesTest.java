package dev.gda.it.shape;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Ucx;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Two servers of two stand-in GPUs each. */
@FullMatrixOnly
class GpuShapesTest {
    private final GpuShapes shapes = new GpuShapes(2, null);
    private final FakeGpu driver = FakeGpu.install(shapes.server().gpuAddresses());

    @AfterEach
    void everythingIsGivenBack() {
        System.clearProperty("gda.ep.threads");
        driver.close();
        assertThat(driver.openThings()).isZero();
    }

    @ParameterizedTest
    @CsvSource({"pcie,NO_PEER_ATOMICS", "no-gpudirect,NO_DMA_BUF", "ethernet,NO_DMA_BUF", "unordered,UNORDERED_WRITES"})
    void ranksAreThreads(String shape, FakeGpu.Trait trait) {
        if (shape.equals("ethernet")) {
            Ucx.require();
        }
        driver.with(trait);
        System.setProperty("gda.ep.threads", "64");
        shapes.run(shape);
    }

    @ParameterizedTest
    @CsvSource({"hidden,", "cgroups,REFUSES_IPC"})
    void ranksAreProcesses(String shape, FakeGpu.Trait trait) {
        if (trait != null) {
            driver.with(trait);
        }
        Command job =
                Command.gda("run", "-n", 4, "-cp", "", GpuShapes.class, shape).env("GDA_EP_THREADS", 64);
        driver.environment().forEach(job::env);
        assertThat(job.run().succeeded().lines())
                .filteredOn(line -> line.endsWith("ok " + shape))
                .hasSize(4);
    }
}
