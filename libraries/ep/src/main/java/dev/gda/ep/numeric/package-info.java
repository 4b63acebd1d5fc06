/** Conversions and sums of token elements. */
@NullMarked
package dev.gda.ep.numeric;

import org.jspecify.annotations.NullMarked;
