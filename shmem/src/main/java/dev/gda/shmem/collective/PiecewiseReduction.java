package dev.gda.shmem.collective;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.os.Memmove;
import dev.gda.shmem.reduce.Locations;
import dev.gda.shmem.reduce.Reducer;
import java.lang.foreign.MemorySegment;

/** The reductions that have no whole destination to accumulate in. They go through the {@link Workspace} piece by piece. */
final class PiecewiseReduction {
    private final SendRecv sendRecv;
    private final Reduction reduction;
    private final HostLayout hosts;
    private final Workspace workspace;

    PiecewiseReduction(SendRecv sendRecv, Reduction reduction, HostLayout hosts, Workspace workspace) {
        this.sendRecv = sendRecv;
        this.reduction = reduction;
        this.hosts = hosts;
        this.workspace = workspace;
    }

    /** {@link Broadcast#run} backwards, so each host's part crosses the network once. */
    void reduce(MemorySegment dest, MemorySegment source, Reducer reducer, int root) {
        MemorySegment work = workspace.memory();
        int rootHost = hosts.hostOf(root);
        boolean besideRoot = hosts.hostOf(hosts.all.me) == rootHost;
        for (long at = 0; at < source.byteSize(); at += work.byteSize()) {
            long bytes = Math.min(work.byteSize(), source.byteSize() - at);
            Memmove.copyMany(source, at, work, 0, bytes);
            if (!hosts.twoLevels) {
                climb(hosts.all, work, bytes, reducer, root);
            } else {
                if (!besideRoot) {
                    climb(hosts.neighbours, work, bytes, reducer, 0);
                }
                if (hosts.leaders.me >= 0) {
                    climb(hosts.leaders, work, bytes, reducer, rootHost);
                }
                if (besideRoot) {
                    climb(hosts.neighbours, work, bytes, reducer, hosts.neighbours.placeOf(root));
                }
            }
            if (hosts.all.me == root) {
                Memmove.copyMany(work, 0, dest, at, bytes);
            }
        }
    }

    /** Each round takes the same stretch of every member's part. */
    void reduceScatter(MemorySegment dest, MemorySegment source, Reducer reducer) {
        MemorySegment work = workspace.memory();
        long part = dest.byteSize();
        long most = work.byteSize() / hosts.all.size & -Workspace.LEAST_PER_MEMBER;
        for (long at = 0; at < part; at += most) {
            long bytes = Math.min(most, part - at);
            for (int rank = 0; rank < hosts.all.size; rank++) {
                Memmove.copyMany(source, rank * part + at, work, rank * bytes, bytes);
            }
            reduction.reduceScatter(work, bytes, reducer);
            Memmove.copyMany(work, hosts.all.me * bytes, dest, at, bytes);
        }
    }

    void allReduce(MemorySegment values, MemorySegment locations, Locations reducer) {
        MemorySegment work = workspace.memory();
        long elements = locations.byteSize() / JAVA_LONG.byteSize();
        long most = work.byteSize() / Locations.PAIR_BYTES;
        for (long first = 0; first < elements; first += most) {
            long count = Math.min(most, elements - first);
            MemorySegment pairs = work.asSlice(0, count * Locations.PAIR_BYTES);
            reducer.pack(pairs, values, locations, first, count);
            reduction.allReduce(pairs, pairs, reducer);
            reducer.unpack(pairs, values, locations, first, count);
        }
    }

    /** A binomial tree, from the leaves to the root. */
    private void climb(RankRing ring, MemorySegment data, long bytes, Reducer reducer, int rootPlace) {
        int depth = ring.wrap(ring.me - rootPlace);
        for (int distance = 1; distance < ring.size; distance *= 2) {
            if ((depth & distance) != 0) {
                sendRecv.send(ring.rank(ring.me - distance), data, 0, bytes).run();
                return;
            } else if (depth + distance < ring.size) {
                sendRecv.receive(ring.rank(ring.me + distance), data, 0, bytes)
                        .combining(reducer, data)
                        .run();
            }
        }
    }
}
