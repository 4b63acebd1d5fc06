package dev.gda.ep;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.gpu.Gpu;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import java.util.List;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** On the stand-in for HIP, which is a gfx942. */
@FullMatrixOnly
class Mi300Test {
    @Test
    void theKernelCompilesForItAndQuantisesToFnuzUnlessToldOtherwise() {
        assumeTrue(Gpu.obstacle() != null, "this host has a GPU of its own");
        EpConfig plain = BadInputTest.small(EpMode.THROUGHPUT).fp8Dispatch(true).build();
        System.setProperty("gda.ep.threads", "64");
        try (FakeGpu _ = FakeGpu.installAsHip().withRealCompiler();
                Gpu gpu = Gpu.open(0)) {
            GpuLayer.streams = List.of(gpu.createStream());
            Cluster.mapped(1).launch(job -> {
                for (EpConfig config : List.of(
                        plain, plain.toBuilder().fp8Format(Fp8Format.E4M3).build())) {
                    try (GpuLayer layer = new GpuLayer(job.world(), config)) {
                        EpConfig chosen = layer.ep.config();
                        assertThat(chosen.fp8Format())
                                .isEqualTo(config == plain ? Fp8Format.E4M3_FNUZ : Fp8Format.E4M3);
                        Batch batch = Batch.of(chosen, 0, 4, (token, k) -> token + k);
                        new Reference(chosen, List.of(batch), Set.of())
                                .checkReceived(layer.received(layer.dispatch(batch, false, false)), 0);
                    }
                }
            });
        } finally {
            System.clearProperty("gda.ep.threads");
        }
    }
}
