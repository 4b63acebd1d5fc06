/** Base classes for a provider's device and queue pair. */
@NullMarked
package dev.gda.api.base;

import org.jspecify.annotations.NullMarked;
