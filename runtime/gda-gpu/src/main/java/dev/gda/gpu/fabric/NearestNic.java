package dev.gda.gpu.fabric;

import dev.gda.job.fabric.Rail;
import dev.gda.job.fabric.Route;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Moves a route's data to the NIC that is nearest to a GPU. The peer's end moves to the same rail, since rails may be
 * isolated from each other.
 *
 * @param providers each of this rank's devices' provider
 * @param closeness how near each is to the GPU
 * @param gpuIndex shares equally near NICs out among the host's GPUs
 */
record NearestNic(List<String> providers, List<Integer> closeness, int gpuIndex) {
    /** {@code atomicsStay} if they must reach every rank through its first NIC. */
    Route apply(Route route, int peerDevices, boolean atomicsStay) {
        Rail usual = route.data();
        int shift = usual.peerDevice() - usual.device();
        List<Integer> candidates = IntStream.range(0, providers.size())
                .filter(device ->
                        providers.get(device).equals(providers.get(usual.device())) && device + shift < peerDevices)
                .boxed()
                .toList();
        int best = candidates.stream().mapToInt(closeness::get).max().orElseThrow();
        if (closeness.get(usual.device()) == best) {
            return route;
        }
        List<Integer> nearest = candidates.stream()
                .filter(device -> closeness.get(device) == best)
                .toList();
        int device = nearest.get(gpuIndex % nearest.size());
        Rail data = new Rail(device, device + shift);
        return new Route(data, atomicsStay ? route.atomics() : data, route.mapped(), route.cpuAtomics());
    }
}
