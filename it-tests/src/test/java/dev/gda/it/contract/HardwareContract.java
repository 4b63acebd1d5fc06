package dev.gda.it.contract;

import dev.gda.api.Settings;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import dev.gda.tck.ProviderContract;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.TestInstance;

/** The contract on a real NIC. Without one it is skipped, in CI too; a NIC that is there and does not open fails it. */
@TestInstance(TestInstance.Lifecycle.PER_CLASS)
abstract class HardwareContract extends ProviderContract {
    private final String provider;

    HardwareContract(String provider) {
        this.provider = provider;
    }

    @BeforeAll
    void skipWithoutTheNic() {
        Settings settings = settings().build();
        try {
            Providers.load().candidates(settings).getFirst().devices(settings);
        } catch (ProviderUnavailableException none) {
            String reason = "Skipping the contract suite on " + provider + " hardware: " + none.getMessage();
            System.err.println(reason);
            Assumptions.abort(reason);
        }
    }

    @Override
    protected Settings.Builder settings() {
        return Settings.builder().provider(provider);
    }

    @Override
    protected void unavailable(ProviderUnavailableException why) {
        throw why;
    }
}
