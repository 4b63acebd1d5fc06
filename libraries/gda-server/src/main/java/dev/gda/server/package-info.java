/** Connections between peers that come and go. Start at {@link dev.gda.server.Node}. */
@NullMarked
package dev.gda.server;

import org.jspecify.annotations.NullMarked;
