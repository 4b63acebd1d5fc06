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
        boolean repliesFirst = sequenceOut % 2 == 0;
        if (repliesFirst) {
            responder.fill(packet);
        }
        boolean wantsAnswer = requester.fill(packet);
        if (!repliesFirst) {
            responder.fill(packet);
        }
        packet.finish(sequenceOut++, responder.state(), responder.done(), responder.announceLimit(), wantsAnswer);
    }

    /** Takes a packet that has a whole head. If that ends the context, the peer has yet to be told. */
    public void onPacket(long header, long headerBytes, long payload, long payloadBytes) {
        int state = RawMemory.getByte(header + AmPacket.STATE);
        long done = RawMemory.getLong(header + AmPacket.DONE);
        if (state == AmPacket.CLOSED) {
            requester.onDone(done);
            end(Status.RETRIES_EXCEEDED, "its queue pair is closed or has failed");
            return;
        }
        if (RawMemory.getInt(header + AmPacket.SEQUENCE) != sequenceIn++
                || !takeRecords(header + AmPacket.HEAD_BYTES, header + headerBytes, payload, payloadBytes)
                || !requester.onDone(done)) {
            end(Status.BAD_RESPONSE, "a packet was malformed or out of order");
            return;
        }
        requester.allowMessages(RawMemory.getLong(header + AmPacket.MESSAGE_LIMIT));
        if (RawMemory.getByte(header + AmPacket.WANTS_ANSWER) != 0) {
            responder.oweAnswer();
        }
        if (state != AmPacket.OPEN) {
            requester.fail(state == AmPacket.DENIED ? Status.REMOTE_ACCESS : Status.REMOTE_INVALID_REQUEST, "");
        }
    }

    private boolean takeRecords(long first, long end, long payload, long payloadBytes) {
        long record = first;
        long taken = 0;
        while (end - record >= AmPacket.RECORD_BYTES) {
            int kind = RawMemory.getByte(record + AmPacket.KIND);
            long second = RawMemory.getLong(record + AmPacket.SECOND);
            long next = record + AmPacket.RECORD_BYTES;
            long data = next;
            if (AmPacket.carriesData(kind)) {
                boolean inPayload = RawMemory.getByte(record + AmPacket.IN_PAYLOAD) != 0;
                if (second < 0 || second > (inPayload ? payloadBytes - taken : end - next)) {
                    return false;
                }
                data = inPayload ? payload + taken : next;
                taken += inPayload ? second : 0;
                next += inPayload ? 0 : second;
            }
            long address = RawMemory.getLong(record + AmPacket.ADDRESS);
            long operand = RawMemory.getLong(record + AmPacket.FIRST);
            if (kind != AmPacket.REPLY) {
                responder.onRequest(kind, RawMemory.getInt(record + AmPacket.KEY), address, operand, second, data);
            } else if (!requester.onReply(address, operand, data, second)) {
                return false;
            }
            record = next;
        }
        return record == end && taken == payloadBytes;
    }
}
