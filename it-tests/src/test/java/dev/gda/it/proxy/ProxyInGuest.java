package dev.gda.it.proxy;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.gin.Gin;
import dev.gda.it.rdma.Guest;
import dev.gda.job.Job;
import dev.gda.job.fabric.AtomicMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The proxy and GIN on Soft-RoCE, between two pretended hosts with two rails that cannot reach each other. */
class ProxyInGuest {
    @ParameterizedTest
    @CsvSource({"native, ONE_NIC", "emulated, EMULATED"})
    void bothKindsOfAtomicsWorkOverIsolatedRails(String atomics, AtomicMode mode) {
        // Data takes the second rail, and so do both kinds of atomics.
        var settings = Guest.settings().proxy(true).set("rails", "1").set("atomics", atomics);
        RailsTest.launch(2, Guest.twoHosts(1, settings), rails -> {
            assertThat(rails.rails()).containsOnly(1);
            rails.exercise(mode, 2);
            if (mode == AtomicMode.EMULATED) {
                rails.railsCannotReachEachOther();
            }
        });
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theAllToAllExamplePasses(boolean proxy) {
        long before = Guest.bytesSent(0);
        Job.launch(2, Guest.twoHosts(1, Guest.settings().proxy(proxy)), job -> {
            try (Gin gin = Gin.open(job.world())) {
                Class.forName("GinAllToAll")
                        .getMethod("exchange", Gin.class, long.class)
                        .invoke(null, gin, 1 << 16);
            }
        });
        assertThat(Guest.bytesSent(0) - before).isGreaterThan(1 << 16);
    }
}
