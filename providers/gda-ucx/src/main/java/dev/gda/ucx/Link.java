package dev.gda.ucx;

import dev.gda.api.Status;
import dev.gda.api.os.MappedFiles;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.List;

/**
 * The UCX endpoint to one peer device, which all queue pairs to that device share. It lasts until either device closes
 * or the connection fails: UCX pairs the endpoints of two workers in the order of their making, so closing one early
 * could take another queue pair's connection with it. Guarded by the engine's lock.
 *
 * <p>UCX never holds a user's memory. A packet goes out at once from where it lies, or else is copied and waits
 * until the connection has room. So regions and queue pairs can close at any moment, without waiting for the peer.
 */
final class Link {
    /** The most packets to send before looking at what has arrived. */
    private static final int BURST = 4;

    private static final int MAX_NOTICES = 64 * 1024;

    /** In place of a request of UCX's: the staged packet is to be offered again. */
    private static final long RETRYING = -1;

    /** A packet that ends a conversation. */
    private record Notice(int state, long to, long from, long done) {}

    final long peerDevice;
    final long endpoint;
    boolean scheduled;

    private final Worker worker;
    private final Packet packet;
    private final Staging staging;
    private final boolean retries;
    private final long device;
    private final List<Channel> channels = new ArrayList<>();
    private final ArrayDeque<Channel> ready = new ArrayDeque<>();
    private final ArrayDeque<Notice> notices = new ArrayDeque<>();
    private long staged;
    private long stagedHeaderBytes;
    private long stagedPayloadBytes;
    private long sending;
    private long closing;
    private boolean everHeard;
    private int silentTicks;
    private boolean saidGoodbye;
    private boolean peerLeft;
    private boolean failed;
    private boolean disconnected;

    Link(Worker worker, Packet packet, Staging staging, boolean retries, long device, long peerDevice, long endpoint) {
        this.retries = retries;
        this.worker = worker;
        this.packet = packet;
        this.staging = staging;
        this.device = device;
        this.peerDevice = peerDevice;
        this.endpoint = endpoint;
    }

    void add(Channel channel) {
        channels.add(channel);
    }

    void remove(Channel channel) {
        channels.remove(channel);
    }

    void schedule(Channel channel) {
        if (!channel.scheduled) {
            channel.scheduled = true;
            ready.add(channel);
        }
    }

    void tell(int state, long to, long from, long done) {
        if (!failed && notices.size() < MAX_NOTICES) {
            notices.add(new Notice(state, to, from, done));
        }
    }

    void heard() {
        everHeard = true;
        silentTicks = 0;
    }

    boolean wasEverHeard() {
        return everHeard;
    }

    /** Asks for the answers that are owed. Returns for how many ticks in a row some were owed and nothing came. */
    int tick() {
        boolean owed = false;
        for (int i = 0; i < channels.size(); i++) {
            Channel channel = channels.get(i);
            if (channel.requester.probe()) {
                owed = true;
                schedule(channel);
            }
        }
        silentTicks = owed ? silentTicks + 1 : 0;
        return silentTicks;
    }

    /** Ends the channels. The endpoint is closed by the next {@link #pump}, since this may be inside a callback. */
    void fail(String why) {
        failed = true;
        endChannels(why);
        notices.clear();
    }

    void sayGoodbye() {
        if (!saidGoodbye) {
            saidGoodbye = true;
            tell(Packet.DEVICE_CLOSED, 0, 0, 0);
        }
    }

    /** The link hangs up once it has answered. */
    void onGoodbye() {
        peerLeft = true;
        endChannels("its device is closed");
        sayGoodbye();
    }

    boolean isOpen() {
        return !failed && !peerLeft;
    }

    boolean hasFailed() {
        return failed;
    }

    /** Returns whether the link has failed and UCX has let go of it. */
    boolean isGone() {
        return disconnected && sending == 0 && closing == 0;
    }

    boolean isIdle() {
        return failed ? isGone() : sending == 0 && ready.isEmpty() && notices.isEmpty();
    }

    /** Sends some of what is waiting, and returns whether anything moved. */
    boolean pump() {
        boolean moved = sending != 0 && finishSend();
        for (int packets = 0; packets < BURST && !failed && sending == 0 && fillPacket(); packets++) {
            send();
            moved = true;
        }
        failed |= peerLeft && isIdle();
        return (failed && disconnect()) || moved;
    }

    /** Gives up on UCX's requests, just before the worker is destroyed. */
    void abandon() {
        if (sending > 0) {
            worker.abandon(sending);
        }
        if (sending != 0) {
            staging.giveBack(staged);
        }
        if (closing != 0) {
            worker.abandon(closing);
        }
    }

    private void endChannels(String why) {
        channels.forEach(channel -> channel.end(Status.RETRIES_EXCEEDED, why));
        channels.clear();
    }

    private boolean fillPacket() {
        Notice notice = notices.poll();
        if (notice != null) {
            packet.begin(notice.to(), notice.from(), device);
            packet.finish(0, notice.state(), notice.done(), 0, false);
            return true;
        }
        for (Channel channel = ready.poll(); channel != null; channel = ready.poll()) {
            channel.scheduled = false;
            if (channel.hasOutput()) {
                channel.fill(packet, device);
                if (channel.hasOutput()) {
                    schedule(channel);
                }
                return true;
            }
        }
        return false;
    }

    private void send() {
        long headerBytes = packet.headerBytes();
        long result = worker.sendNow(endpoint, packet.header(), headerBytes, packet.payload(), packet.payloadBytes());
        if (result == Abi.UCS_ERR_NO_RESOURCE) {
            staged = staging.copyOf(packet);
            MappedFiles.raiseFault();
            if (retries) {
                stagedHeaderBytes = headerBytes;
                stagedPayloadBytes = packet.payloadBytes();
                sending = RETRYING;
                return;
            }
            result = worker.sendLater(endpoint, staged, headerBytes, staged + headerBytes, packet.payloadBytes());
            if (result > 0) {
                sending = result;
                return;
            }
            staging.giveBack(staged);
        }
        failUnlessOk(result);
    }

    private boolean finishSend() {
        long status = sending == RETRYING ? retry() : worker.finished(sending);
        if (status == Abi.UCS_INPROGRESS) {
            return false;
        }
        sending = 0;
        staging.giveBack(staged);
        failUnlessOk(status);
        return true;
    }

    /** UCX's descriptor shows when the connection has been made or has room, so a sleeping engine comes back. */
    private long retry() {
        if (failed) {
            return Abi.UCS_OK;
        }
        long result =
                worker.sendNow(endpoint, staged, stagedHeaderBytes, staged + stagedHeaderBytes, stagedPayloadBytes);
        return result == Abi.UCS_ERR_NO_RESOURCE ? Abi.UCS_INPROGRESS : result;
    }

    private void failUnlessOk(long status) {
        if (status != Abi.UCS_OK) {
            fail("UCX: " + worker.describe(status));
        }
    }

    private boolean disconnect() {
        if (!disconnected) {
            disconnected = true;
            closing = Math.max(0, worker.disconnect(endpoint));
            return true;
        }
        if (closing != 0 && worker.finished(closing) != Abi.UCS_INPROGRESS) {
            closing = 0;
            return true;
        }
        return false;
    }
}
