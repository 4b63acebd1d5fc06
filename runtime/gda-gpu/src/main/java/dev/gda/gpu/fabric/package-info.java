/** The host's side of the windows and contexts through which kernels communicate. */
@NullMarked
package dev.gda.gpu.fabric;

import org.jspecify.annotations.NullMarked;
