package dev.gda.ucx.protocol;

/** The {@link AmPacket} that has just arrived. Its data stays in UCX's memory, and is valid only during the callback. */
public final class ReceivedPacket {
    final long[] words = new long[AmPacket.MAX_HEADER_BYTES / Long.BYTES];
    final CopyList results = CopyList.scattering();
    long header;
    long headerBytes;
    long payload;
    long payloadBytes;

    /** Takes the next packet, and returns whether it has a whole head. */
    public boolean read(long headerAddress, long headerLength, long payloadAddress, long payloadLength) {
        if (headerLength < AmPacket.HEAD_BYTES || headerLength > AmPacket.MAX_HEADER_BYTES) {
            return false;
        }
        header = headerAddress;
        headerBytes = headerLength;
        payload = payloadAddress;
        payloadBytes = payloadLength;
        RawMemory.readWords(header, words, (int) headerBytes / Long.BYTES);
        return true;
    }

    public long to() {
        return words[AmPacket.TO];
    }

    public long from() {
        return words[AmPacket.FROM];
    }

    public long device() {
        return words[AmPacket.DEVICE];
    }

    public int state() {
        return (byte) (words[AmPacket.CONTROL] >>> AmPacket.STATE_SHIFT);
    }

    int sequence() {
        return (int) words[AmPacket.CONTROL];
    }

    boolean wantsAnswer() {
        return (words[AmPacket.CONTROL] & AmPacket.WANTS_ANSWER) != 0;
    }

    /** Returns how many words the head and the records claim to have. */
    int wordCount() {
        return (int) (words[AmPacket.CONTROL] >>> AmPacket.WORDS_SHIFT);
    }
}
