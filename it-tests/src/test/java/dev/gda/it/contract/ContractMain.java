package dev.gda.it.contract;

import java.io.PrintWriter;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary;

/**
 * Runs a test class with a plain {@code java} command, for a guest or a host without Maven. Exits with 1 if a case
 * failed, and with 2 if none ran.
 */
public final class ContractMain {
    private ContractMain() {}

    public static void main(String[] arguments) {
        if (arguments.length < 1 || arguments.length > 2) {
            System.err.println("Usage: ContractMain TEST_CLASS [PART_OF_A_CASE_NAME]");
            System.exit(2);
        }
        String name = arguments[0].contains(".") ? arguments[0] : "dev.gda.it.contract." + arguments[0];
        String part = arguments.length > 1 ? arguments[1] : "";
        PostDiscoveryFilter named =
                test -> FilterResult.includedIf(test.getUniqueId().toString().contains(part));
        SummaryGeneratingListener totals = new SummaryGeneratingListener();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(DiscoverySelectors.selectClass(name))
                                .filters(EngineFilter.includeEngines("junit-jupiter"), named)
                                .build(),
                        totals,
                        new Reporter());
        TestExecutionSummary summary = totals.getSummary();
        summary.printFailuresTo(new PrintWriter(System.out, true), 20);
        System.out.println(summary.getTestsSucceededCount() + " passed, " + summary.getTotalFailureCount() + " failed, "
                + summary.getTestsAbortedCount() + " skipped");
        System.exit(summary.getTotalFailureCount() > 0 ? 1 : summary.getTestsSucceededCount() == 0 ? 2 : 0);
    }

    private static final class Reporter implements TestExecutionListener {
        private long start;

        @Override
        public void executionStarted(TestIdentifier test) {
            start = System.nanoTime();
        }

        @Override
        public void executionFinished(TestIdentifier test, TestExecutionResult result) {
            if (test.isTest()) {
                System.out.printf(
                        "%-10s %6d ms  %s %s%n",
                        result.getStatus(),
                        (System.nanoTime() - start) / 1_000_000,
                        test.getLegacyReportingName(),
                        result.getThrowable().map(Throwable::getMessage).orElse(""));
            }
        }
    }
}
