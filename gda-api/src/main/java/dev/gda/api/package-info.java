/** Devices, queue pairs and memory regions. Start at {@link dev.gda.api.Device}. */
@NullMarked
package dev.gda.api;

import org.jspecify.annotations.NullMarked;
