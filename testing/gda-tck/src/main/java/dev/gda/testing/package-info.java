/** Waits, child JVMs and leak checks for the cases. */
@NullUnmarked
package dev.gda.testing;

import org.jspecify.annotations.NullUnmarked;
