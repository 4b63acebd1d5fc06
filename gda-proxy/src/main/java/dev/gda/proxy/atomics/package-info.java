/** Atomics as messages that the target's proxy applies. */
@NullMarked
package dev.gda.proxy.atomics;

import org.jspecify.annotations.NullMarked;
