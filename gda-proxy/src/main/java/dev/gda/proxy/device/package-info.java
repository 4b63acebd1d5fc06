/** The queue pairs of a wrapped device, whose requests are commands. */
@NullMarked
package dev.gda.proxy.device;

import org.jspecify.annotations.NullMarked;
