/** The bytes of a command ring, which the proxy shares with the GPU module. */
@NullMarked
package dev.gda.proxy.layout;

import org.jspecify.annotations.NullMarked;
