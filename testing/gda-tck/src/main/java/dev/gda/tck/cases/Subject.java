package dev.gda.tck.cases;

import dev.gda.api.Device;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import java.util.function.Supplier;

/**
 * The provider under test, as its test class describes it.
 *
 * @param tracesCalls whether a peer's log must show its calls; known once a device is open
 * @param peerMain the main class of a peer, which takes {@code testClass} and an endpoint
 */
public record Subject(
        Supplier<Settings.Builder> settings,
        Function<Settings, Device> opener,
        double scale,
        boolean sampleOnly,
        boolean registersLazily,
        Set<Status> wrongLocalKey,
        BooleanSupplier tracesCalls,
        String peerMain,
        String testClass) {}
