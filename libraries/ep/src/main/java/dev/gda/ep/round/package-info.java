/** The rules that all rounds follow: handles, input checks, signals, and recovery from a failed rank. */
@NullMarked
package dev.gda.ep.round;

import org.jspecify.annotations.NullMarked;
