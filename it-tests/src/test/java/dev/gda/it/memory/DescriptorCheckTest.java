package dev.gda.it.memory;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.Settings;
import dev.gda.job.Job;
import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.endpoint.Endpoints;
import dev.gda.job.endpoint.Threading;
import dev.gda.job.fabric.DescriptorCheck;
import dev.gda.job.fabric.Fabric;
import dev.gda.testing.Eventually;
import org.junit.jupiter.api.Test;

class DescriptorCheckTest {
    @Test
    void onlyConnectionsThatContextsHaveYetToMakeAreCounted() {
        Job.launch(2, Settings.builder().provider("sim-mlx5").build(), job -> {
            try (Fabric fabric = Fabric.open(job.world())) {
                int peer = 1 - job.rank();
                int[] peers = {peer};
                // Such as a kernel's, which is made at once and takes no context's place.
                var _ = fabric.connections()
                        .connect(peer, fabric.routes().to(peer).data(), QueuePairOptions.DEFAULT);
                job.world().barrier();
                assertThat(DescriptorCheck.needed(fabric, 2, peers)).isEqualTo(4);
                job.world().barrier();
                try (Endpoints context =
                        new EndpointRegistry(fabric).open(Threading.SERIALIZED, QueuePairOptions.DEFAULT)) {
                    var _ = context.to(peer).atomics();
                    job.world().barrier();
                    assertThat(DescriptorCheck.needed(fabric, 1, peers)).isZero();
                    assertThat(DescriptorCheck.needed(fabric, 2, peers)).isEqualTo(2);
                    job.world().barrier();
                }
                Eventually.await("both ends' close", () -> DescriptorCheck.needed(fabric, 2, peers) == 4);
                job.world().barrier();
            }
        });
    }
}
