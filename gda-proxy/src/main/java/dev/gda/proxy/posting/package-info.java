/** The wrapped queue pairs, as the proxy thread posts on them. */
@NullMarked
package dev.gda.proxy.posting;

import org.jspecify.annotations.NullMarked;
