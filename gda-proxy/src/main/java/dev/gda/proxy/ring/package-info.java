/** Access to the memory of a command ring. */
@NullMarked
package dev.gda.proxy.ring;

import org.jspecify.annotations.NullMarked;
