/** Ranks, and how they find each other. Start at {@link dev.gda.job.Job}. */
@NullMarked
package dev.gda.job;

import org.jspecify.annotations.NullMarked;
