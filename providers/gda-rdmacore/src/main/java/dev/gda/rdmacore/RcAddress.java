package dev.gda.rdmacore;

import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import java.util.ArrayList;
import java.util.List;

/**
 * What one end of a connection tells the other.
 *
 * @param queuePair its number
 * @param firstPsn the sequence number of its first packet
 * @param mtu its port's, as an {@code ibv_mtu}
 * @param reads how many reads and atomics it can be answering
 * @param lid its InfiniBand address within the subnet
 * @param needsGlobalRoute whether packets to it need a GID
 * @param gids the addresses that it offers
 */
record RcAddress(int queuePair, int firstPsn, int mtu, int reads, int lid, boolean needsGlobalRoute, List<Gid> gids) {
    static final int MAX_24_BITS = 0xffffff;

    static RcAddress read(WireReader in) {
        int queuePair = in.getInt(0, MAX_24_BITS);
        int firstPsn = in.getInt(0, MAX_24_BITS);
        int mtu = in.getInt(Ibv.MTU_256, Ibv.MTU_4096);
        int reads = in.getInt(1, 0xff);
        int lid = in.getInt(0, 0xffff);
        boolean needsGlobalRoute = in.getBoolean();
        List<Gid> gids = new ArrayList<>();
        for (int left = in.getInt(1, GidChoice.MAX_OFFERED); left > 0; left--) {
            gids.add(new Gid(in.getByte(), in.getEnum(Gid.Type.class), in.getLong(), in.getLong()));
        }
        return new RcAddress(queuePair, firstPsn, mtu, reads, lid, needsGlobalRoute, gids);
    }

    void write(WireWriter out) {
        out.putInt(queuePair).putInt(firstPsn).putInt(mtu).putInt(reads).putInt(lid);
        out.putBoolean(needsGlobalRoute).putInt(gids.size());
        for (Gid gid : gids) {
            out.putByte(gid.index()).putEnum(gid.type()).putLong(gid.high()).putLong(gid.low());
        }
    }
}
