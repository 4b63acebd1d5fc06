/** Dispatch and combine by the CPU. */
@NullMarked
package dev.gda.ep.host;

import org.jspecify.annotations.NullMarked;
