package dev.gda.tck;

import java.util.List;
import java.util.Set;
import org.junit.platform.engine.FilterResult;
import org.junit.platform.engine.TestDescriptor;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.EngineFilter;
import org.junit.platform.launcher.PostDiscoveryFilter;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import org.junit.platform.launcher.listeners.SummaryGeneratingListener;
import org.junit.platform.launcher.listeners.TestExecutionSummary;

/**
 * Runs a test class with a plain {@code java} command, one case at a time on the main thread. It prints a line as each
 * case starts and ends, which {@code gda verify} reads.
 */
public final class ContractMain {
    private ContractMain() {}

    /**
     * Exits with 1 if a case failed, and with 2 if none ran.
     *
     * @param arguments the test class; then the cases to run, by how their group or method starts (default: all), and
     *     those to leave out, as {@code -Group.method}
     */
    public static void main(String[] arguments) {
        if (arguments.length == 0) {
            System.err.println("Usage: ContractMain TEST_CLASS [GROUP_OR_METHOD...] [-Group.method...]");
            System.exit(2);
        }
        Set<String> words = Set.copyOf(List.of(arguments).subList(1, arguments.length));
        PostDiscoveryFilter named = test -> FilterResult.includedIf(isChosen(test, words));
        SummaryGeneratingListener totals = new SummaryGeneratingListener();
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(DiscoverySelectors.selectClass(arguments[0]))
                                .filters(EngineFilter.includeEngines("junit-jupiter"), named)
                                .build(),
                        totals,
                        new Reporter());
        TestExecutionSummary summary = totals.getSummary();
        System.out.println(summary.getTestsSucceededCount() + " passed, " + summary.getTotalFailureCount() + " failed, "
                + summary.getTestsAbortedCount() + " skipped");
        System.exit(summary.getTotalFailureCount() > 0 ? 1 : summary.getTestsSucceededCount() == 0 ? 2 : 0);
    }

    private static boolean isChosen(TestDescriptor test, Set<String> words) {
        if (!(test.getSource().orElse(null) instanceof MethodSource method)) {
            return true;
        }
        String name = method.getJavaClass().getSimpleName() + "." + method.getMethodName();
        return !words.contains("-" + name)
                && (words.stream().allMatch(word -> word.startsWith("-"))
                        || words.stream().anyMatch(word -> ("." + name).contains("." + word)));
    }

    private static final class Reporter implements TestExecutionListener {
        private long start;

        @Override
        public void executionStarted(TestIdentifier test) {
            start = System.nanoTime();
            if (test.isTest()) {
                System.out.println("STARTED " + nameOf(test));
            }
        }

        @Override
        public void executionFinished(TestIdentifier test, TestExecutionResult result) {
            if (test.isTest() || result.getStatus() != TestExecutionResult.Status.SUCCESSFUL) {
                long millis = (System.nanoTime() - start) / 1_000_000;
                System.out.println(result.getStatus() + " " + nameOf(test) + " in " + millis + " ms");
            }
            result.getThrowable().ifPresent(thrown -> {
                if (result.getStatus() == TestExecutionResult.Status.FAILED) {
                    thrown.printStackTrace(System.out);
                } else {
                    System.out.println("    " + thrown.getMessage());
                }
            });
        }

        private static String nameOf(TestIdentifier test) {
            return test.getSource().orElse(null) instanceof MethodSource method
                    ? method.getJavaClass().getSimpleName() + "." + test.getLegacyReportingName()
                    : "Suite.setUp(" + test.getDisplayName() + ")";
        }
    }
}
