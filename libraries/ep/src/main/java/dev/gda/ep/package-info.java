/** Mixture-of-experts dispatch and combine. Start with {@link dev.gda.ep.ExpertParallel}. */
@NullMarked
package dev.gda.ep;

import org.jspecify.annotations.NullMarked;
