/**
 * The checking mode, for {@code shmem} and {@code gin} alike.
 *
 * <p>An origin sends each put, atomic and signal to its target over the control links, and announces each get. The target
 * holds writes back until a rule makes them due ({@link dev.gda.job.check.Deliveries}), and compares every operation with
 * the earlier ones on its bytes ({@link dev.gda.job.check.ShadowMemory}). Vector clocks say what each rank knows: an
 * operation is ordered before another if the second one's rank knew of its {@link dev.gda.job.check.Completion}. Where
 * the check must forget or guess, it assumes order, so it may miss a mistake and never invents one.
 */
package dev.gda.job.check;
