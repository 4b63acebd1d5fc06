package dev.gda.gpu.fabric;

import dev.gda.api.GdaException;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.driver.GpuExport;
import dev.gda.job.fabric.GpuDevices;
import dev.gda.job.fabric.RegionSet;
import dev.gda.job.fabric.Route;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Finds the neighbours whose GPU memory does not open, as under device cgroups. Kernels reach those through the NICs if
 * these reach both GPUs, which is far faster than staging.
 */
final class NeighbourTrial {
    private NeighbourTrial() {}

    /** Returns those of the {@code detours}, which are routes to neighbours through NICs, to take. Collective. */
    static Map<Integer, Route> run(GpuRoutes routes, String call, Map<Integer, Route> detours) {
        GpuResources resources = routes.newResources();
        try {
            GpuBuffer word = routes.together(call, () -> resources.allocateUncached(Long.BYTES), _ -> {});
            GpuExport own = routes.context.export(word.address(), word.size());
            resources.add(own::close);
            List<WireReader> exports = routes.fabric
                    .setup()
                    .agree(call, () -> new WireWriter().putBytes(own.describe(!detours.isEmpty())));
            List<Map<Integer, String>> refusals =
                    routes.fabric.setup().agree(call, () -> tryToOpen(routes, detours, exports)).stream()
                            .map(NeighbourTrial::read)
                            .toList();
            if (refusals.stream().allMatch(Map::isEmpty)) {
                return Map.of();
            }
            RegionSet regions = routes.expose(call, word);
            resources.add(regions::close);
            return routes.together(call, () -> choose(routes, detours, refusals, regions), _ -> {});
        } finally {
            resources.close();
        }
    }

    private static WireWriter tryToOpen(GpuRoutes routes, Map<Integer, Route> detours, List<WireReader> exports) {
        Map<Integer, String> refusals = new HashMap<>();
        for (int peer : detours.keySet()) {
            try {
                routes.context
                        .attach(new GpuExport(exports.get(peer).getBytes()))
                        .close();
            } catch (GdaException e) {
                if (e.getClass() != GdaException.class) {
                    throw e;
                }
                refusals.put(peer, String.valueOf(e.getMessage()));
            }
        }
        WireWriter out = new WireWriter().putInt(refusals.size());
        refusals.forEach((peer, reason) -> out.putInt(peer).putString(reason));
        return out;
    }

    private static Map<Integer, String> read(WireReader in) {
        Map<Integer, String> refusals = new HashMap<>();
        for (int count = in.getCount(); count > 0; count--) {
            refusals.put(in.getInt(), in.getString());
        }
        return refusals;
    }

    /** A refusal at either end counts, since a rank with no mapped neighbour offers no handles. */
    private static Map<Integer, Route> choose(
            GpuRoutes routes, Map<Integer, Route> detours, List<Map<Integer, String>> refusals, RegionSet regions) {
        Map<Integer, Route> taken = new HashMap<>();
        detours.forEach((peer, route) -> {
            String reason = refusals.get(routes.rank())
                    .getOrDefault(peer, refusals.get(peer).get(routes.rank()));
            if (reason != null
                    && GpuDevices.own(regions, route.data()).reach().isByNic()
                    && GpuDevices.of(regions, peer, route.data()).reach().isByNic()) {
                taken.put(peer, route);
                routes.noteUnmapped(
                        peer, routes.fabric.routes().device(route.data()).name(), reason);
            }
        });
        return taken;
    }
}
