/** Moves GPU memory through pinned memory, for devices that cannot reach it. */
@NullMarked
package dev.gda.proxy.staging;

import org.jspecify.annotations.NullMarked;
