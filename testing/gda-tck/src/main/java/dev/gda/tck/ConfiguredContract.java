package dev.gda.tck;

import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.spi.ProviderUnavailableException;
import java.util.Set;

/** What {@code gda verify} runs: the contract on the provider that this process's settings name. */
final class ConfiguredContract extends ProviderContract {
    @Override
    protected Settings.Builder settings() {
        return Settings.builder();
    }

    /** NICs differ in which of these they report. */
    @Override
    protected Set<Status> wrongLocalKey() {
        return Set.of(Status.LOCAL_PROTECTION, Status.LOCAL_OPERATION);
    }

    @Override
    protected void unavailable(ProviderUnavailableException why) {
        throw why;
    }
}
