package dev.gda.tck;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.base.AbstractDevice;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import dev.gda.tck.cases.AtomicCases;
import dev.gda.tck.cases.CompletionCases;
import dev.gda.tck.cases.FaultCases;
import dev.gda.tck.cases.LifecycleCases;
import dev.gda.tck.cases.MemoryCases;
import dev.gda.tck.cases.MessageCases;
import dev.gda.tck.cases.OrderCases;
import dev.gda.tck.cases.PeerProcess;
import dev.gda.tck.cases.ProcessCases;
import dev.gda.tck.cases.Subject;
import dev.gda.tck.cases.TransferCases;
import java.lang.reflect.Constructor;
import java.util.Set;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.api.Nested;
import org.slf4j.LoggerFactory;

/**
 * What every provider must do. A provider's JUnit test extends this and gives its settings:
 *
 * {@snippet :
 * class MyContractTest extends ProviderContract {
 *     protected Settings.Builder settings() {
 *         return Settings.builder().provider("mine");
 *     }
 * }
 * }
 *
 * <p>The test needs a constructor without arguments, because the peers in other processes make it too. Its
 * methods may be called from any thread.
 */
public abstract class ProviderContract {
    private volatile boolean usesBaseClasses;

    protected ProviderContract() {}

    /** Returns a builder that names the provider. */
    protected abstract Settings.Builder settings();

    /** Opens a device. Override it to wrap the device; closing the result must close all. */
    protected Device open(Settings settings) {
        Device device = Providers.load().open(settings);
        usesBaseClasses = device instanceof AbstractDevice;
        return device;
    }

    /** Returns the share of the usual repetitions and sizes to run: {@code -Dgda.contract.scale}, or 1. */
    protected double scale() {
        return Double.parseDouble(System.getProperty("gda.contract.scale", "1"));
    }

    /** Tells whether to run only a sample of the cases: {@code -Dgda.contract.sample}, or false. */
    protected boolean sampleOnly() {
        return Boolean.getBoolean("gda.contract.sample");
    }

    /** Tells whether registering leaves pages untouched, so that a region past 4 GiB costs nothing. */
    protected boolean registersLazily() {
        return false;
    }

    /** Returns the statuses with which a put with a wrong lkey may fail. */
    protected Set<Status> wrongLocalKey() {
        return Set.of(Status.LOCAL_PROTECTION);
    }

    /** Skips the case, unless the variable {@code CI} is set. If this returns, the case fails. */
    protected void unavailable(ProviderUnavailableException why) {
        Assumptions.assumeTrue(System.getenv("CI") != null, why.getMessage());
    }

    private Subject subject() {
        return new Subject(
                this::settings,
                this::openOrSkip,
                scale(),
                sampleOnly(),
                registersLazily(),
                wrongLocalKey(),
                this::tracesCalls,
                PeerMain.class.getName(),
                getClass().getName());
    }

    private Device openOrSkip(Settings settings) {
        try {
            return open(settings);
        } catch (ProviderUnavailableException e) {
            unavailable(e);
            throw e;
        }
    }

    /** The base classes do the tracing, and slf4j-simple is the logger that the suite knows how to turn up. */
    private boolean tracesCalls() {
        return usesBaseClasses
                && LoggerFactory.getILoggerFactory().getClass().getName().startsWith("org.slf4j.simple.");
    }

    /** Takes the name of the test class, and the endpoint to connect to. */
    static final class PeerMain {
        public static void main(String[] arguments) throws ReflectiveOperationException {
            Constructor<?> constructor = Class.forName(arguments[0]).getDeclaredConstructor();
            constructor.setAccessible(true);
            ProviderContract contract = (ProviderContract) constructor.newInstance();
            try (Device device = contract.open(contract.settings().build())) {
                PeerProcess.serve(device, arguments[1]);
            }
        }

        private PeerMain() {}
    }

    @Nested
    class Transfers extends TransferCases {
        Transfers() {
            super(subject());
        }
    }

    @Nested
    class Order extends OrderCases {
        Order() {
            super(subject());
        }
    }

    @Nested
    class Atomics extends AtomicCases {
        Atomics() {
            super(subject());
        }
    }

    @Nested
    class Messages extends MessageCases {
        Messages() {
            super(subject());
        }
    }

    @Nested
    class Completions extends CompletionCases {
        Completions() {
            super(subject());
        }
    }

    @Nested
    class Faults extends FaultCases {
        Faults() {
            super(subject());
        }
    }

    @Nested
    class Memory extends MemoryCases {
        Memory() {
            super(subject());
        }
    }

    @Nested
    class Lifecycle extends LifecycleCases {
        Lifecycle() {
            super(subject());
        }
    }

    @Nested
    class Processes extends ProcessCases {
        Processes() {
            super(subject());
        }
    }
}
