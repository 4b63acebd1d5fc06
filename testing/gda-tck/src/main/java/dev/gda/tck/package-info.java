/** The contract suite for providers. Start at {@link dev.gda.tck.ProviderContract}. */
@NullMarked
package dev.gda.tck;

import org.jspecify.annotations.NullMarked;
