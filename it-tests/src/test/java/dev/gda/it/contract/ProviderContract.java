package dev.gda.it.contract;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import dev.gda.testing.Prerequisites;
import org.junit.jupiter.api.Nested;

/**
 * What every provider must do. A provider's test extends this, gives its settings, and keeps a constructor without
 * arguments, by which peers in other processes make it too. {@link ContractMain} runs it without Maven.
 */
public abstract class ProviderContract {
    /** Returns a builder that names the provider. */
    protected abstract Settings.Builder settings();

    /** Opens a device. Override it to wrap the device; closing the result must close all. */
    protected Device open(Settings settings) {
        return Providers.load().open(settings);
    }

    /** Returns the share of the usual repetitions and sizes to run: less for a slow provider. */
    protected double scale() {
        return Double.parseDouble(System.getProperty("gda.contract.scale", "1"));
    }

    /** Tells whether to run only the cases that are marked {@link Sample}. */
    protected boolean sampleOnly() {
        return Boolean.getBoolean("gda.contract.sample");
    }

    /** Tells whether registering leaves pages untouched, so that a region past 4 GiB costs nothing. */
    protected boolean registersLazily() {
        return false;
    }

    /** Returns how a put with a wrong local key fails. */
    protected Status wrongLocalKey() {
        return Status.LOCAL_PROTECTION;
    }

    /** Skips the case, or fails it in CI. A provider that needs hardware overrides this to skip in CI too. */
    protected void unavailable(ProviderUnavailableException why) {
        Prerequisites.require(false, why.getMessage());
    }

    @Nested
    class Transfers extends TransferCases {
        Transfers() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Order extends OrderCases {
        Order() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Atomics extends AtomicCases {
        Atomics() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Messages extends MessageCases {
        Messages() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Completions extends CompletionCases {
        Completions() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Faults extends FaultCases {
        Faults() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Memory extends MemoryCases {
        Memory() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Lifecycle extends LifecycleCases {
        Lifecycle() {
            super(ProviderContract.this);
        }
    }

    @Nested
    class Processes extends ProcessCases {
        Processes() {
            super(ProviderContract.this);
        }
    }
}
