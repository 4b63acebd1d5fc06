/** The proxy thread: it takes commands from rings, checks and posts them, and reports how they ended. */
@NullMarked
package dev.gda.proxy.consumer;

import org.jspecify.annotations.NullMarked;
