package dev.gda.it.network;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.GdaException;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.DataType;
import dev.gda.shmem.ReduceOp;
import dev.gda.shmem.RegisteredBuffer;
import dev.gda.shmem.Shmem;
import dev.gda.shmem.SignalOp;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.SplittableRandom;
import java.util.concurrent.CompletableFuture;

/** What the ranks of the tests between hosts do. Each argument names a scene, and they run in turn. */
final class Scenes {
    static final int BULK_BYTES = 16 << 20;

    private static final int[] SIZES = {1, 8, 129, 9000, (256 << 10) + 3, (2 << 20) + 1};
    private static final int LARGEST = SIZES[SIZES.length - 1];
    private static final int TICKETS = 300;

    private final Shmem shmem;
    private final int me;
    private final int pes;

    private Scenes(Shmem shmem) {
        this.shmem = shmem;
        this.me = shmem.myPe();
        this.pes = shmem.nPes();
    }

    public static void main(String[] scenes) {
        try {
            Shmem.run(shmem -> play(shmem, scenes));
            System.out.println("finished");
        } catch (GdaException e) {
            System.out.println("failed " + e.getClass().getSimpleName() + ": " + e.getMessage());
        }
    }

    static void play(Shmem shmem, String... names) {
        Scenes scenes = new Scenes(shmem);
        for (String name : names) {
            switch (name) {
                case "routes" -> scenes.printRoutes();
                case "buffers" -> scenes.moveEveryKindOfBuffer();
                case "atomics" -> scenes.drawTickets();
                case "signals" -> scenes.signalAfterData();
                case "collectives" -> scenes.reduceAndExchange();
                case "bulk-near" -> scenes.putBulk(1);
                case "bulk-far" -> scenes.putBulk(shmem.nPes() - 1);
                case "sleep", "compute" -> scenes.serveUnawares(name.equals("compute"));
                case "wait-get", "wait-barrier", "wait-reply", "wait-context" -> scenes.waitInVain(name);
                default -> throw new IllegalArgumentException(name);
            }
        }
    }

    private void printRoutes() {
        MemorySegment word = shmem.malloc(Long.BYTES);
        StringBuilder mapped = new StringBuilder();
        for (int pe = 0; pe < pes; pe++) {
            mapped.append(shmem.mapped(word, pe) == null ? "" : pe);
        }
        System.out.println("maps " + mapped);
    }

    private void moveEveryKindOfBuffer() {
        MemorySegment inboxes = shmem.malloc((long) pes * LARGEST);
        MemorySegment inbox = inboxes.asSlice((long) me * LARGEST, LARGEST);
        roundTrips(inbox, shmem.malloc(LARGEST), 1);
        roundTrips(inbox, MemorySegment.ofArray(new byte[LARGEST]), 2);
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment own = arena.allocate(LARGEST);
            roundTrips(inbox, own, 3);
            try (RegisteredBuffer _ = shmem.register(own)) {
                roundTrips(inbox, own, 4);
            }
            roundTrips(inbox, own, 5);
            try (RegisteredBuffer _ = shmem.register(own.asSlice(4096, 64 << 10))) {
                roundTrips(inbox, own.asSlice(0), 6);
            }
        }
        shmem.barrierAll();
        for (int pe = 0; pe < pes; pe++) {
            same(noise(pe, 6, LARGEST), inboxes.asSlice((long) pe * LARGEST, LARGEST), "the last put of PE " + pe);
        }
    }

    private void roundTrips(MemorySegment inbox, MemorySegment local, int round) {
        for (int bytes : SIZES) {
            MemorySegment expected = noise(me, round, bytes);
            MemorySegment part = local.asSlice(0, bytes);
            for (int pe = 0; pe < pes; pe++) {
                part.copyFrom(expected);
                if ((pe + round) % 2 == 0) {
                    shmem.put(inbox, part, pe);
                    part.fill((byte) 0);
                    shmem.quiet();
                    shmem.getNbi(part, 0, inbox, 0, bytes, pe);
                    shmem.quiet();
                } else {
                    shmem.putNbi(inbox, part, pe);
                    shmem.quiet();
                    part.fill((byte) 0);
                    shmem.get(part, 0, inbox, 0, bytes, pe);
                }
                same(expected, part, bytes + " bytes to PE " + pe + " in round " + round);
            }
        }
    }

    /** PE 0 and its neighbour go on drawing until the far PEs are done, so that both ways are in use at once. */
    private void drawTickets() {
        MemorySegment words = shmem.malloc(2 * Long.BYTES);
        long drawn = 0;
        long sum = 0;
        while (drawn < TICKETS || shmem.atomicFetchLong(words, Long.BYTES, 0) < pes) {
            sum += shmem.atomicFetchAddLong(words, 0, 1, 0);
            if (++drawn == TICKETS) {
                shmem.atomicAddLong(words, Long.BYTES, 1, 0);
            } else if (drawn % TICKETS == 0) {
                Thread.yield();
            }
        }
        long[] totals = {drawn, sum};
        MemorySegment both = MemorySegment.ofArray(totals);
        shmem.world().allReduce(both, both, DataType.LONG, ReduceOp.SUM);
        long all = totals[0];
        require(shmem.atomicFetchLong(words, 0, 0) == all, "an addition was lost");
        require(totals[1] == all * (all - 1) / 2, "a ticket was drawn twice");
    }

    private void signalAfterData() {
        int bytes = 100_000;
        MemorySegment inbox = shmem.malloc(bytes);
        MemorySegment signal = shmem.malloc(Long.BYTES);
        for (int round = 1; round <= 4 * pes; round++) {
            SignalOp op = round % 3 == 0 ? SignalOp.SET : SignalOp.ADD;
            long value = op == SignalOp.SET ? round : 1;
            shmem.putSignal(inbox, noise(me, round, bytes), signal, value, op, (me + round) % pes);
            shmem.waitUntilSignal(signal, 0, Compare.GE, round);
            same(noise(Math.floorMod(me - round, pes), round, bytes), inbox, "the payload of signal " + round);
            shmem.barrierAll();
        }
    }

    private void reduceAndExchange() {
        for (int count : new int[] {1, 1000, 150_000}) {
            MemorySegment source = shmem.malloc((long) count * pes * Long.BYTES);
            long[] result = new long[count * pes];
            for (int i = 0; i < result.length; i++) {
                source.setAtIndex(JAVA_LONG, i, (long) i * pes + me);
            }
            long[] expected = new long[result.length];
            shmem.world().allReduce(MemorySegment.ofArray(result), source, DataType.LONG, ReduceOp.SUM);
            Arrays.setAll(expected, i -> (long) i * pes * pes + pes * (pes - 1L) / 2);
            require(Arrays.equals(expected, result), "a wrong sum of " + count);
            shmem.world().allToAll(MemorySegment.ofArray(result), source);
            Arrays.setAll(expected, i -> ((long) me * count + i % count) * pes + i / count);
            require(Arrays.equals(expected, result), "a wrong exchange of " + count);
            shmem.free(source);
        }
    }

    private void putBulk(int target) {
        MemorySegment block = shmem.malloc(BULK_BYTES);
        if (me == 0) {
            cue("bulk next");
            shmem.put(block, block, target);
            shmem.quiet();
            cue("bulk sent");
        }
        shmem.free(block);
    }

    /** PE 1 starts a put that no socket buffer holds, and then stays out of the library until the test calls it back. */
    private void serveUnawares(boolean computing) {
        MemorySegment inbox = shmem.malloc(BULK_BYTES);
        MemorySegment outbox = shmem.malloc(BULK_BYTES).copyFrom(noise(me, 0, BULK_BYTES));
        MemorySegment words = shmem.malloc(2 * Long.BYTES);
        if (me == 1) {
            shmem.putSignalNbi(inbox, outbox, words, 1, SignalOp.ADD, 0);
            CompletableFuture<?> calledBack = CompletableFuture.runAsync(() -> cue("away"));
            while (computing && !calledBack.isDone()) {
                Thread.onSpinWait();
            }
            calledBack.join();
        } else {
            shmem.waitUntilSignal(words, 0, Compare.EQ, 1);
            same(noise(1, 0, BULK_BYTES), inbox, "the put of a PE that is away");
            cue("received");
            try (Context connectsAnew = shmem.createContext()) {
                connectsAnew.put(inbox, outbox, 1);
                connectsAnew.atomicAddLong(words, Long.BYTES, 5, 1);
                connectsAnew.quiet();
                require(connectsAnew.atomicFetchAddLong(words, Long.BYTES, 1, 1) == 5, "a wrong old value");
                connectsAnew.get(inbox, inbox, 1);
            }
            same(outbox, inbox, "what came back from a PE that is away");
            System.out.println("served");
        }
        shmem.barrierAll();
    }

    /** The test breaks something while all PEs are at the cue. */
    private void waitInVain(String how) {
        MemorySegment word = shmem.malloc(Long.BYTES);
        int peer = (me + 1) % pes;
        Context context = how.equals("wait-context") ? shmem.createContext() : shmem;
        context.getLong(word, 0, peer);
        shmem.barrierAll();
        cue("ready");
        switch (how) {
            case "wait-get" -> shmem.getLong(word, 0, peer);
            case "wait-barrier" -> shmem.barrierAll();
            default -> {
                context.putLong(word, 0, 1, peer);
                shmem.waitUntilLong(word, 0, Compare.EQ, 1);
            }
        }
    }

    private static void cue(String line) {
        System.out.println(line);
        IO.readln();
    }

    private static MemorySegment noise(int pe, int round, int bytes) {
        byte[] noise = new byte[bytes];
        new SplittableRandom(pe * 1000L + round).nextBytes(noise);
        return MemorySegment.ofArray(noise);
    }

    private static void same(MemorySegment expected, MemorySegment found, String what) {
        long at = expected.mismatch(found);
        require(at < 0, what + " differs at byte " + at);
    }

    private static void require(boolean holds, String otherwise) {
        if (!holds) {
            throw new AssertionError(otherwise);
        }
    }
}
