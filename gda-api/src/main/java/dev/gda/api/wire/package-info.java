/** Writing and reading the bytes that peers exchange to connect. */
@NullMarked
package dev.gda.api.wire;

import org.jspecify.annotations.NullMarked;
