package dev.gda.ionic;

import static dev.gda.ring.Fields.BE64;
import static dev.gda.ring.Fields.pair;

import java.lang.foreign.MemorySegment;

/** The fields that send and receive WQEs share. */
final class IonicWqe {
    static final int INDEX = 0;
    static final int HEADER = 8;
    static final int REMOTE_ADDRESS = 16;
    static final int KEY_AND_LENGTH = 24;
    static final int DATA = 32;

    /** In the first half of the header, below the opcode. */
    static final int ONE_SCATTER_ENTRY = 1 << 16;

    private IonicWqe() {}

    static void scatterEntry(MemorySegment in, long at, long address, int key, long bytes) {
        in.set(BE64, at, address);
        in.set(BE64, at + 8, pair((int) bytes, key));
    }
}
