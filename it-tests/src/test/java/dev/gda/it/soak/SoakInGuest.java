package dev.gda.it.soak;

import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The short form of {@code tools/soak --soft-roce}, which {@code SoftRoceTest} runs. */
class SoakInGuest {
    @ParameterizedTest(name = "{0} on {1}")
    @CsvSource({"TRAFFIC, verbs+proxy, 2", "RACE, verbs, 28"})
    void survives(Trial trial, String topology, long seed) {
        trial.run(new Plan(Topology.parse(topology), seed, 1));
    }
}
