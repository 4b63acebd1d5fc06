/** Windows, signals and counters. Start at {@link dev.gda.gin.Gin}. */
@NullMarked
package dev.gda.gin;

import org.jspecify.annotations.NullMarked;
