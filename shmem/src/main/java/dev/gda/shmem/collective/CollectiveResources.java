package dev.gda.shmem.collective;

import dev.gda.job.endpoint.EndpointRegistry;
import dev.gda.job.fabric.Fabric;
import dev.gda.shmem.memory.Heap;
import dev.gda.shmem.memory.ScratchPool;
import dev.gda.shmem.transport.RemoteOps;

/**
 * What all teams of one PE share.
 *
 * @param remote apart from the contexts, so that a quiet never waits for a collective's traffic
 */
public record CollectiveResources(
        Fabric fabric, Heap heap, ScratchPool scratch, RemoteOps remote, EndpointRegistry endpoints, WaitHook hook) {}
