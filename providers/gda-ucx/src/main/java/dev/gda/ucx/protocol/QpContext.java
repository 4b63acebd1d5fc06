package dev.gda.ucx.protocol;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.SendQueue;
import dev.gda.api.concurrent.MessageQueue;

/** The transport state of one queue pair: it builds packets, and takes them apart trusting nothing. */
public class QpContext {
    public final AmRequester requester;
    public final AmResponder responder;
    public final MessageQueue inbox;

    // Guarded by the engine's lock, like the methods. A token is a random queue pair number.
    public long token;
    public long peerToken;

    private int sequenceOut;
    private int sequenceIn;
    private boolean ended;

    public QpContext(AccessControl regions, QueuePairOptions options) {
        inbox = new MessageQueue(options.receiveDepth());
        requester = new AmRequester(regions, SendQueue.requestsInFlight(options));
        responder = new AmResponder(regions, inbox);
    }

    public boolean hasEnded() {
        return ended;
    }

    /** Stops for good. As on a NIC, the queue pair fails only if it has, or later gets, a request outstanding. */
    public void end(Status status, String detail) {
        ended = true;
        requester.fail(status, detail);
    }

    public boolean hasOutput() {
        return !ended && (responder.hasOutput() || requester.hasOutput());
    }

    public void fill(AmPacket packet, long device) {
        packet.begin(peerToken, token, device);
        // The two halves take turns at the payload, so that a stream of one kind cannot starve the other.
        // Each is called from one place, or the JIT would compile it twice.
        boolean wantsAnswer = false;
        for (int turn = 0; turn < 2; turn++) {
            if (((sequenceOut + turn) & 1) == 0) {
                responder.fill(packet);
            } else {
                wantsAnswer = requester.fill(packet);
            }
        }
        packet.finish(sequenceOut++, responder.state(), responder.done(), responder.announceLimit(), wantsAnswer);
    }

    /** Takes a packet. If that ends the context, the peer has yet to be told. */
    public void onPacket(ReceivedPacket packet) {
        int state = packet.state();
        long done = packet.words[AmPacket.DONE];
        if (state == AmPacket.CLOSED) {
            requester.onDone(done);
            end(Status.RETRIES_EXCEEDED, "its queue pair is closed or has failed");
            return;
        }
        boolean sound;
        try {
            sound = packet.sequence() == sequenceIn++ && takeRecords(packet);
        } finally {
            packet.results.run();
        }
        if (!sound || !requester.onDone(done)) {
            end(Status.BAD_RESPONSE, "a packet was malformed or out of order");
            return;
        }
        requester.allowMessages(packet.words[AmPacket.MESSAGE_LIMIT]);
        if (packet.wantsAnswer()) {
            responder.oweAnswer();
        }
        if (state != AmPacket.OPEN) {
            requester.fail(state == AmPacket.DENIED ? Status.REMOTE_ACCESS : Status.REMOTE_INVALID_REQUEST, "");
        }
    }

    private boolean takeRecords(ReceivedPacket packet) {
        long[] words = packet.words;
        int end = packet.wordCount();
        long inHeader = (long) end * Long.BYTES;
        long inPayload = 0;
        if (inHeader > packet.headerBytes) {
            return false;
        }
        int at = AmPacket.HEAD_WORDS;
        for (; end - at >= AmPacket.RECORD_WORDS; at += AmPacket.RECORD_WORDS) {
            long tag = words[at + AmPacket.TAG];
            int kind = (int) tag & AmPacket.KIND_MASK;
            long second = words[at + AmPacket.SECOND];
            long data = 0;
            if (AmPacket.carriesData(kind)) {
                long room;
                if ((tag & AmPacket.IN_RECORD) != 0) {
                    data = packet.header + (long) (at + AmPacket.SECOND) * Long.BYTES;
                    second = Long.BYTES;
                    room = Long.BYTES;
                } else if ((tag & AmPacket.IN_PAYLOAD) != 0) {
                    data = packet.payload + inPayload;
                    room = packet.payloadBytes - inPayload;
                    inPayload += second;
                } else {
                    data = packet.header + inHeader;
                    room = packet.headerBytes - inHeader;
                    inHeader += second;
                }
                if (second < 0 || second > room) {
                    return false;
                }
            }
            long address = words[at + AmPacket.ADDRESS];
            long first = words[at + AmPacket.FIRST];
            if (kind != AmPacket.REPLY) {
                packet.results.run();
                responder.onRequest(kind, (int) (tag >> Integer.SIZE), address, first, second, data);
            } else if (!requester.onReply(address, first, data, second, packet.results)) {
                return false;
            }
        }
        return at == end && inHeader == packet.headerBytes && inPayload == packet.payloadBytes;
    }
}
