package dev.gda.cli.verify;

import dev.gda.api.Settings;
import dev.gda.cli.run.Program;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Runs the contract suite on providers. All of a provider's code runs in other JVMs, so that this one survives it. */
public final class Verifier {
    /** The suite's main class. It is named in text, because the command's own class path has no test library. */
    public static final String SUITE = "dev.gda.tck.ContractMain";

    private static final String CONTRACT = "dev.gda.tck.ConfiguredContract";
    private static final Pattern EVENT =
            Pattern.compile("(STARTED|SUCCESSFUL|ABORTED|FAILED) ((\\w+)\\.\\w+)(.*?)( in \\d+ ms)?");
    private static final Pattern TOTALS = Pattern.compile("\\d+ passed, \\d+ failed, \\d+ skipped");

    private final String classPath;
    private final List<String> jvmFlags;
    private final Settings settings;
    private final Duration limit;
    private final Report report;

    /** {@code limit} is how long one case may take. */
    public Verifier(String classPath, List<String> jvmFlags, Settings settings, Duration limit, Report report) {
        this.classPath = classPath;
        this.jvmFlags = jvmFlags;
        this.settings = settings;
        this.limit = limit;
        this.report = report;
    }

    /**
     * Returns whether all went well.
     *
     * @param named the providers, each of which must work; none means all that have a device here
     * @param cases the starts of the names of the groups and cases to run; none means all
     */
    public boolean verify(List<String> named, List<String> cases) throws IOException, InterruptedException {
        List<String> listing = probe("auto", "list");
        List<String> known = starting(ProbeMain.PROVIDER, listing);
        boolean good = showFailures("all", "loading", starting(ProbeMain.BROKEN, listing));
        boolean anyRan = false;
        for (String provider : named.isEmpty() ? known : named) {
            List<String> found = known.contains(provider)
                    ? probe(provider, "open")
                    : List.of(ProbeMain.ABSENT + "There is no such provider, only " + String.join(", ", known)
                            + ". Give another's jars with -cp.");
            for (String reason : starting(ProbeMain.ABSENT, found)) {
                report.show(GroupLines.line(provider, "devices", named.isEmpty() ? "absent" : "FAILED", reason));
                good &= named.isEmpty();
            }
            List<String> devices = starting(ProbeMain.DEVICE, found);
            for (String device : devices) {
                report.show(GroupLines.line(provider, "devices", "ok", device));
            }
            good &= showFailures(provider, "devices", starting(ProbeMain.BROKEN, found));
            if (!devices.isEmpty()) {
                good &= runSuite(provider, cases);
                anyRan = true;
            }
        }
        return good && anyRan;
    }

    /** Returns what the probe printed, with a last line that says so if it did not end well. */
    private List<String> probe(String provider, String action) throws IOException, InterruptedException {
        List<String> lines = new ArrayList<>();
        try (SupervisedJvm jvm = start(provider, ProbeMain.class.getName(), List.of(action))) {
            for (String line = jvm.nextLine(); line != null; line = jvm.nextLine()) {
                lines.add(line);
            }
            if (!jvm.succeeded()) {
                List<String> thrown = starting("Exception in thread \"main\" ", lines);
                lines.add(ProbeMain.BROKEN + (thrown.isEmpty() ? jvm.describeEnd() : thrown.getFirst()));
            }
        }
        return lines;
    }

    /** After a crash or a hang, goes on in a new JVM with the methods that have not started. */
    private boolean runSuite(String provider, List<String> cases) throws IOException, InterruptedException {
        GroupLines groups = new GroupLines(provider, report);
        Set<String> arguments = new LinkedHashSet<>(List.of(CONTRACT));
        arguments.addAll(cases);
        for (boolean again = true; again; ) {
            int before = arguments.size();
            again = !runCases(provider, arguments, groups) && arguments.size() > before;
        }
        groups.finish();
        if (!groups.anyPassed() && !groups.anyFailed()) {
            return showFailures(provider, "cases", List.of("None ran. Name groups as they are shown, as in Atomics."));
        }
        return !groups.anyFailed();
    }

    /** Adds each method that starts to the arguments, as one to leave out. Returns whether the suite got to its end. */
    private boolean runCases(String provider, Set<String> arguments, GroupLines groups)
            throws IOException, InterruptedException {
        String running = "the suite's start";
        try (SupervisedJvm jvm = start(provider, SUITE, List.copyOf(arguments))) {
            for (String line = jvm.nextLine(); line != null; line = jvm.nextLine()) {
                Matcher event = EVENT.matcher(line);
                if (TOTALS.matcher(line).matches()) {
                    return true;
                } else if (event.matches()) {
                    groups.enter(event.group(3));
                    running = event.group(2) + event.group(4);
                    arguments.add("-" + event.group(2));
                    switch (event.group(1)) {
                        case "STARTED" -> jvm.beginStep();
                        case "SUCCESSFUL" -> groups.pass();
                        case "ABORTED" -> groups.skip();
                        default -> groups.fail(running);
                    }
                }
            }
            groups.fail(running + ": " + jvm.describeEnd());
            return false;
        }
    }

    private SupervisedJvm start(String provider, String main, List<String> arguments) throws IOException {
        List<String> flags = new ArrayList<>(jvmFlags);
        flags.add("-Dgda.provider=" + provider);
        return new SupervisedJvm(new Program(main, classPath, flags, arguments), settings, limit, report);
    }

    private boolean showFailures(String provider, String group, List<String> reasons) throws IOException {
        for (String reason : reasons) {
            report.show(GroupLines.line(provider, group, "FAILED", reason));
        }
        return reasons.isEmpty();
    }

    private static List<String> starting(String prefix, List<String> lines) {
        return lines.stream()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .toList();
    }
}
