package dev.gda.ucx;

import dev.gda.api.QueuePairOptions;
import dev.gda.api.Status;
import dev.gda.api.base.SendQueue;
import org.jspecify.annotations.Nullable;

/** One queue pair's end of the conversation: it builds packets, and takes them apart trusting nothing. */
final class Channel {
    final Requester requester;
    final Responder responder;
    final Inbox inbox;

    // Guarded by the engine's lock, like the methods.
    long token;
    long peerToken;

    @Nullable
    Link link;

    boolean scheduled;
    private int sequenceOut;
    private int sequenceIn;
    private boolean ended;

    Channel(Regions regions, QueuePairOptions options) {
        inbox = new Inbox(options.receiveDepth());
        requester = new Requester(regions, SendQueue.requestsInFlight(options));
        responder = new Responder(regions, inbox);
    }

    boolean hasEnded() {
        return ended;
    }

    /** Stops for good. As on a NIC, the queue pair fails only if it has, or later gets, a request outstanding. */
    void end(Status status, String detail) {
        ended = true;
        requester.fail(status, detail);
    }

    boolean hasOutput() {
        return !ended && (responder.hasOutput() || requester.hasOutput());
    }

    void fill(Packet packet, long device) {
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

    /** Takes a packet that has a whole head. If that ends the channel, the peer has yet to be told. */
    void onPacket(long header, long headerBytes, long payload, long payloadBytes) {
        int state = Memory.getByte(header + Packet.STATE);
        long done = Memory.getLong(header + Packet.DONE);
        if (state == Packet.CLOSED) {
            requester.onDone(done);
            end(Status.RETRIES_EXCEEDED, "its queue pair is closed or has failed");
            return;
        }
        if (Memory.getInt(header + Packet.SEQUENCE) != sequenceIn++
                || !takeRecords(header + Packet.HEAD_BYTES, header + headerBytes, payload, payloadBytes)
                || !requester.onDone(done)) {
            end(Status.BAD_RESPONSE, "a packet was malformed or out of order");
            return;
        }
        requester.allowMessages(Memory.getLong(header + Packet.MESSAGE_LIMIT));
        if (Memory.getByte(header + Packet.WANTS_ANSWER) != 0) {
            responder.oweAnswer();
        }
        if (state != Packet.OPEN) {
            requester.fail(state == Packet.DENIED ? Status.REMOTE_ACCESS : Status.REMOTE_INVALID_REQUEST, "");
        }
    }

    private boolean takeRecords(long first, long end, long payload, long payloadBytes) {
        long record = first;
        while (end - record >= Packet.RECORD_BYTES) {
            int kind = Memory.getByte(record + Packet.KIND);
            long second = Memory.getLong(record + Packet.SECOND);
            long next = record + Packet.RECORD_BYTES;
            long data = next;
            if (Packet.carriesData(kind)) {
                boolean inPayload = Memory.getByte(record + Packet.IN_PAYLOAD) != 0;
                if (inPayload ? second != payloadBytes : (second < 0 || second > end - next)) {
                    return false;
                }
                data = inPayload ? payload : next;
                next += inPayload ? 0 : second;
            }
            long address = Memory.getLong(record + Packet.ADDRESS);
            long operand = Memory.getLong(record + Packet.FIRST);
            if (kind != Packet.REPLY) {
                responder.onRequest(kind, Memory.getInt(record + Packet.KEY), address, operand, second, data);
            } else if (!requester.onReply(address, operand, data, second)) {
                return false;
            }
            record = next;
        }
        return record == end;
    }
}
