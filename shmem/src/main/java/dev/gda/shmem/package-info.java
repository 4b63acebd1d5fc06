/** OpenSHMEM. Start at {@link dev.gda.shmem.Shmem}. */
@NullMarked
package dev.gda.shmem;

import org.jspecify.annotations.NullMarked;
