/** Passing failures on, and undoing what was set up before them. */
@NullMarked
package dev.gda.api.failure;

import org.jspecify.annotations.NullMarked;
