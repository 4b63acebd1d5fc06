/** The CPU proxy and its command ring. Start at {@link dev.gda.proxy.ProxyDevice}. */
@NullMarked
package dev.gda.proxy;

import org.jspecify.annotations.NullMarked;
