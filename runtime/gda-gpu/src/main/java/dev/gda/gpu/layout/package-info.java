/** The device headers, and the structs and constants that they declare. */
@NullMarked
package dev.gda.gpu.layout;

import org.jspecify.annotations.NullMarked;
