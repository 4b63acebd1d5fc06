/** What a provider implements. */
@NullMarked
package dev.gda.api.spi;

import org.jspecify.annotations.NullMarked;
