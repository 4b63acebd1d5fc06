/** Dispatch and combine by a GPU: the kernel's source, tables and launches. */
@NullMarked
package dev.gda.ep.kernel;

import org.jspecify.annotations.NullMarked;
