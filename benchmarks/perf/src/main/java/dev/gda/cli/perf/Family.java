package dev.gda.cli.perf;

import dev.gda.api.Settings;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Tests that share their set-up, and run in processes of their own. To add one, list it in {@code Families}. */
public interface Family {
    /** Returns the name that selects the {@link #usualTests}. */
    String name();

    List<String> tests();

    /** Returns the tests that run when none is named. */
    default List<String> usualTests() {
        return tests();
    }

    /** Returns a sentence on why the tests cannot run here, or null if they can. Called in the launcher. */
    default @Nullable String unavailableReason(int ranks, Settings settings) {
        return null;
    }

    /** Returns how many processes to start for {@code -n ranks}: 1 if the family makes threads of its own. */
    default int processes(int ranks) {
        return ranks;
    }

    /** Runs in every process: sets up, makes a {@code Bench} for each rank, and measures the {@code wanted} tests. */
    void run(List<String> wanted);
}
