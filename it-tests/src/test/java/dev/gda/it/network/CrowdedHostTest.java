package dev.gda.it.network;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.gda.api.Settings;
import dev.gda.api.concurrent.Waiter;
import dev.gda.api.os.Libc;
import dev.gda.job.Job;
import dev.gda.job.fabric.Fabric;
import dev.gda.testing.Ucx;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CrowdedHostTest {
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void ranksYieldEarlyOnlyIfTheyOutnumberTheCores(boolean outnumber) {
        Ucx.require();
        int cores = Libc.call("get_nprocs");
        assumeTrue(cores <= 32, "it would take too many ranks");
        Settings settings =
                Settings.builder().provider("ucx").set("devices", "lo").build();
        Job.launch(outnumber ? cores + 1 : cores, settings, job -> {
            try (Fabric fabric = Fabric.open(job.world())) {
                Waiter waiter = fabric.waiter();
                assertThat(Waiter.isSlow(waiter.pause(waiter.pause(Waiter.BEGIN))))
                        .isEqualTo(outnumber);
            }
        });
    }
}
