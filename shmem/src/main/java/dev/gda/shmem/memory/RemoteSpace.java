package dev.gda.shmem.memory;

import dev.gda.job.fabric.PeerMemory;

/** Memory on several PEs that queue pairs reach by offset. PEs are numbered as in the world. */
public interface RemoteSpace {
    /** Returns the registration that holds {@code offset} on a PE. Its address is that of offset 0. */
    PeerMemory on(int pe, long offset);
}
