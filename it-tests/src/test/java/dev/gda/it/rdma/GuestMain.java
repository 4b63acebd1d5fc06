package dev.gda.it.rdma;

import static java.nio.file.StandardOpenOption.APPEND;
import static java.nio.file.StandardOpenOption.CREATE;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.engine.JupiterTestEngine;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherConfig;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/** The guest's half of {@link SoftRoceTest}. It writes down each outcome at once, so that a later crash loses none. */
final class GuestMain implements TestExecutionListener {
    /** The property that picks cases. */
    static final String ONLY = "gda.guest.only";

    /** The property that names the file of outcomes. */
    static final String OUTCOMES = "gda.guest.outcomes";

    private static final String FIELD = "\u001f";
    private static final String RECORD = "\u001e";

    record Outcome(String status, String name, String detail) {}

    private long started;

    public static void main(String[] classesAndMethods) {
        Pattern only = Pattern.compile(System.getProperty(ONLY, ""));
        PostDiscoveryFilter wanted = test -> FilterResult.includedIf(
                only.matcher(test.getUniqueId().toString()).find());
        // Scanning the class path for engines and listeners is slow here.
        LauncherFactory.create(LauncherConfig.builder()
                        .enableTestEngineAutoRegistration(false)
                        .enableTestExecutionListenerAutoRegistration(false)
                        .enableLauncherSessionListenerAutoRegistration(false)
                        .addTestEngines(new JupiterTestEngine())
                        .build())
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(Stream.of(classesAndMethods)
                                        .map(name -> name.contains("#")
                                                ? DiscoverySelectors.selectMethod(name)
                                                : DiscoverySelectors.selectClass(name))
                                        .toList())
                                .filters(wanted)
                                .configurationParameter("junit.jupiter.execution.timeout.default", "5m")
                                .build(),
                        new GuestMain());
        System.exit(0);
    }

    static List<Outcome> outcomes(Path file) throws IOException {
        return !Files.exists(file)
                ? List.of()
                : Stream.of(Files.readString(file).split(RECORD))
                        .map(record -> record.split(FIELD, 3))
                        .map(fields -> new Outcome(fields[0], fields[1], fields[2]))
                        .toList();
    }

    @Override
    public void executionStarted(TestIdentifier test) {
        started = System.nanoTime();
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        if (!test.isTest() && result.getStatus() == TestExecutionResult.Status.SUCCESSFUL) {
            return;
        }
        String name = test.getSource().orElse(null) instanceof MethodSource method
                ? method.getJavaClass().getSimpleName() + "." + test.getLegacyReportingName()
                : test.getLegacyReportingName();
        System.out.println(result.getStatus() + " " + (System.nanoTime() - started) / 1_000_000 + " ms " + name);
        StringWriter detail = new StringWriter();
        result.getThrowable().ifPresent(thrown -> thrown.printStackTrace(new PrintWriter(detail)));
        try {
            Files.writeString(
                    Path.of(System.getProperty(OUTCOMES)),
                    result.getStatus() + FIELD + name + FIELD + detail + RECORD,
                    CREATE,
                    APPEND);
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
