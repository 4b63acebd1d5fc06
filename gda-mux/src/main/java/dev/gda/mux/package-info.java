/** The choice of a provider. Start at {@link dev.gda.mux.Providers}. */
@NullMarked
package dev.gda.mux;

import org.jspecify.annotations.NullMarked;
