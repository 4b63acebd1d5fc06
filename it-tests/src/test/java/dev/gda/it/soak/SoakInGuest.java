package dev.gda.it.soak;

import dev.gda.testing.ExhaustiveOnly;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The short form of {@code tools/soak --soft-roce}, which {@code SoftRoceTest} runs. */
class SoakInGuest {
    @ParameterizedTest(name = "{0} on {1}")
    @CsvSource("RACE, verbs, 28")
    void survives(Trial trial, String topology, long seed) {
        trial.run(new Plan(Topology.parse(topology), seed, 1));
    }

    @ExhaustiveOnly
    @ParameterizedTest(name = "{0}")
    @CsvSource({"verbs, 1", "verbs+proxy, 2"})
    void randomOperationsMatchTheModel(String topology, long seed) {
        survives(Trial.TRAFFIC, topology, seed);
    }
}
