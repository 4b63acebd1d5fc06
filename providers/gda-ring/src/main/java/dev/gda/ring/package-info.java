/** The base classes of a provider that writes a NIC's rings. Start at {@link dev.gda.ring.RingProvider}. */
@NullMarked
package dev.gda.ring;

import org.jspecify.annotations.NullMarked;
