/** Simulated NICs for tests. Start at {@link dev.gda.sim.Simulation}. */
@NullMarked
package dev.gda.sim;

import org.jspecify.annotations.NullMarked;
