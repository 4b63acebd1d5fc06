package dev.gda.job.fabric;

import java.util.List;
import java.util.Map;

/**
 * One rank's routes for data between GPUs. Immutable.
 *
 * @param routes to each member
 * @param detours to those neighbours that can also be reached through NICs
 * @param anyDetours whether any member may have such a neighbour; the same on all
 */
public record GpuWays(List<Route> routes, Map<Integer, Route> detours, boolean anyDetours) {}
