/**
 * What a provider needs that writes a NIC's rings itself. It extends {@link dev.gda.ring.RingProvider} and
 * {@link dev.gda.ring.RingQueuePair}, and brings a {@link dev.gda.ring.RingFormat} and a {@link dev.gda.ring.RingSource}.
 * A WQE is an entry of a send or receive queue, and a CQE one of a completion queue.
 */
@NullMarked
package dev.gda.ring;

import org.jspecify.annotations.NullMarked;
