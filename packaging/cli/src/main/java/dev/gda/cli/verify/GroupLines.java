package dev.gda.cli.verify;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Counts the outcomes of one provider's cases, and shows a line as each group of them ends. */
final class GroupLines {
    private static final int FAILURES_SHOWN = 3;

    private final String provider;
    private final Report report;
    private final List<String> failures = new ArrayList<>();
    private String group = "";
    private int passed;
    private int skipped;
    private boolean anyPassed;
    private boolean anyFailed;

    GroupLines(String provider, Report report) {
        this.provider = provider;
        this.report = report;
    }

    static String line(String provider, String group, String verdict, String detail) {
        return String.format("%-10s %-12s %-7s %s", provider, group, verdict, detail);
    }

    /** Ends the current group if this is another. */
    void enter(String next) throws IOException {
        if (!next.equals(group)) {
            finish();
            group = next;
        }
    }

    void pass() {
        passed++;
        anyPassed = true;
    }

    void skip() {
        skipped++;
    }

    void fail(String what) {
        failures.add(what);
        anyFailed = true;
    }

    /** Ends the current group. */
    void finish() throws IOException {
        if (passed + skipped + failures.size() > 0) {
            String counts = passed + " passed, " + failures.size() + " failed, " + skipped + " skipped";
            report.show(line(provider, group, !failures.isEmpty() ? "FAILED" : passed > 0 ? "ok" : "skipped", counts));
        }
        for (String failure : failures.subList(0, Math.min(failures.size(), FAILURES_SHOWN))) {
            report.show("    " + failure);
        }
        failures.clear();
        passed = 0;
        skipped = 0;
    }

    boolean anyPassed() {
        return anyPassed;
    }

    boolean anyFailed() {
        return anyFailed;
    }
}
