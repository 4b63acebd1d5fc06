package dev.gda.testing.ring;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.ring.Ring;
import dev.gda.ring.Rings;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Map;

/** Rings in plain memory, which no NIC reads: the test itself looks at the requests and writes the completions. */
public final class PlainRings implements Rings {
    private static final int PAGE = 4096;

    private final Arena arena = Arena.ofShared();

    public Ring send;
    public Ring sendCompletions;
    public Ring receive;
    public Ring receiveCompletions;
    public MemorySegment retransmitTable = MemorySegment.NULL;
    public long requestsBefore;
    public int pathMtu = 4096;
    public int firstPsn;
    public int firmwareVersion = 2;
    public boolean halted;
    public Runnable onRelease = () -> {};

    /** Returns new rings of a family, with room for 256 requests and 64 receives. Replace what a test needs to. */
    public static PlainRings of(String family, int number) {
        PlainRings rings = new PlainRings();
        boolean mlx5 = family.equals("mlx5");
        boolean bnxt = family.equals("bnxt");
        rings.send = rings.ring(mlx5 ? 1024 : bnxt ? 2048 : 512, bnxt ? 16 : 64, number, 0);
        rings.receive = rings.ring(128, mlx5 ? 16 : bnxt ? 48 : 64, number, 0);
        rings.sendCompletions = rings.ring(512, mlx5 ? 64 : 32, 1, 0);
        rings.receiveCompletions = rings.ring(128, mlx5 ? 64 : 32, 2, 0);
        if (mlx5) {
            rings.sendCompletions.entries().fill((byte) 0xf0);
            rings.receiveCompletions.entries().fill((byte) 0xf0);
        } else if (bnxt) {
            rings.retransmitTable = rings.memory(1024 * Long.BYTES);
        }
        return rings;
    }

    /** Returns a zeroed ring with a doorbell and a record of its own. */
    public Ring ring(int depth, int stride, int id, long start) {
        MemorySegment signals = arena.allocate(128, 64);
        return new Ring(
                memory((long) depth * stride),
                stride,
                id,
                signals.asSlice(0, Long.BYTES),
                signals.asSlice(64, Integer.BYTES),
                start);
    }

    public MemorySegment memory(long bytes) {
        return arena.allocate(bytes, PAGE);
    }

    @Override
    public Ring send() {
        return send;
    }

    @Override
    public Ring sendCompletions() {
        return sendCompletions;
    }

    @Override
    public Ring receive() {
        return receive;
    }

    @Override
    public Ring receiveCompletions() {
        return receiveCompletions;
    }

    @Override
    public void describe(WireWriter out) {
        out.putInt(send.id());
    }

    @Override
    public void connect(WireReader in) {
        in.getInt();
    }

    @Override
    public void halt() {
        halted = true;
    }

    @Override
    public void release() {
        onRelease.run();
        arena.close();
    }

    @Override
    public MemorySegment table() {
        return retransmitTable;
    }

    @Override
    public Map<String, Long> properties() {
        return Map.of("requests.before", requestsBefore, "firmware", (long) firmwareVersion);
    }

    @Override
    public int pathMtu() {
        return pathMtu;
    }

    @Override
    public int firstPsn() {
        return firstPsn;
    }
}
