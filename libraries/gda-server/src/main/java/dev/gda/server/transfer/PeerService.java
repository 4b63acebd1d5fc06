package dev.gda.server.transfer;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.failure.Cleanup;
import dev.gda.api.spi.GpuCopier;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.server.BufferClosedException;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.control.Negotiation;
import dev.gda.server.control.Rails;
import dev.gda.server.control.SerialExecutor;
import dev.gda.server.memory.BufferTable;
import dev.gda.server.memory.ServedMemory;
import dev.gda.server.transfer.PeerCall.Verdict;
import java.lang.foreign.MemorySegment;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.OptionalLong;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Executor;
import java.util.function.LongConsumer;

/** Answers one peer's {@link PeerCall}s, and holds the queue pairs that its transfers arrive on. Thread-safe. */
public final class PeerService implements AutoCloseable {
    private final BufferTable<ServedMemory> buffers;
    private final ControlChannel control;
    private final Rails rails;
    private final LongConsumer onRecall;
    private final LongConsumer holder = this::recall;
    private final Map<Rails.Pair, QueuePair> queuePairs = new HashMap<>();

    /** The buffers whose keys the peer has, by their ids. */
    private final Map<Long, ServedMemory> granted = new ConcurrentHashMap<>();

    private volatile boolean closed;

    public PeerService(NodeParts parts, ControlChannel control, Negotiation.Agreed agreed, LongConsumer onRecall) {
        this.buffers = parts.buffers;
        this.control = control;
        this.rails = agreed.rails();
        this.onRecall = onRecall;
        if (!agreed.isClient()) {
            queuePairs.put(agreed.pair(), agreed.queuePair());
        }
        Executor worker = new SerialExecutor(parts.threads);
        control.returns.answerWith(call -> CompletableFuture.supplyAsync(() -> answer(call), worker));
    }

    @Override
    public void close() {
        Cleanup cleanup = new Cleanup();
        synchronized (this) {
            closed = true;
            queuePairs.values().forEach(queuePair -> cleanup.run(queuePair::close));
            queuePairs.clear();
        }
        granted.keySet().forEach(id -> cleanup.run(() -> giveBack(id)));
        cleanup.finish();
    }

    private byte[] answer(byte[] call) {
        WireReader in = new WireReader(call, "call from " + control.peer);
        WireWriter out = new WireWriter();
        try {
            switch (in.getEnum(PeerCall.class)) {
                case KEYS -> grant(in.getLong(), in.getLong(), in.getLong(), out);
                case GIVE_BACK -> giveBack(in.getLong());
                case RECALL -> onRecall.accept(in.getLong());
                case QUEUE_PAIR -> renew(rails.readPair(in), in.getBytes(), out);
                case READ -> copy(Access.READ, in, out);
                case WRITE -> copy(Access.WRITE, in, out);
            }
            return out.toBytes();
        } catch (BufferClosedException e) {
            return new WireWriter()
                    .putEnum(Verdict.CLOSED)
                    .putString(String.valueOf(e.getMessage()))
                    .toBytes();
        }
    }

    private void grant(long id, long wanted, long forAtomics, WireWriter out) {
        ServedMemory memory = find(id);
        List<Device> devices = rails.devices();
        if (!memory.makeRoom()) {
            out.putEnum(Verdict.BUSY);
            return;
        }
        List<byte[]> descriptors = new ArrayList<>();
        OptionalLong atomics;
        try {
            atomics = memory.grant(holder, () -> {
                granted.put(id, memory);
                for (long left = wanted; left != 0; left &= left - 1) {
                    Region region = memory.on(devices.get(Long.numberOfTrailingZeros(left)));
                    descriptors.add(region == null ? new byte[0] : region.descriptor());
                }
                return memory.claimAtomics(holder, devices, forAtomics);
            });
        } catch (IllegalStateException e) {
            memory.forPeer(() -> out); // its arena may have closed just now
            throw e;
        } finally {
            if (closed) {
                giveBack(id);
            }
        }
        if (atomics.isEmpty()) {
            out.putEnum(Verdict.BUSY);
        } else {
            out.putEnum(Verdict.DONE).putLong(memory.nearest(devices)).putLong(atomics.getAsLong());
            descriptors.forEach(out::putBytes);
        }
    }

    private void giveBack(long id) {
        ServedMemory memory = granted.remove(id);
        if (memory != null) {
            memory.giveBack(holder);
        }
    }

    private void recall(long id) {
        var _ = control.calls.send(PeerCall.RECALL.begin().putLong(id).toBytes(), Duration.ZERO);
    }

    private synchronized void renew(Rails.Pair pair, byte[] endpoint, WireWriter out) {
        QueuePair old = queuePairs.remove(pair);
        if (old != null) {
            old.close();
        }
        if (endpoint.length > 0 && !closed) {
            QueuePair queuePair = rails.createPassive(pair.here(), endpoint);
            queuePairs.put(pair, queuePair);
            out.putBytes(queuePair.endpoint());
        }
    }

    private void copy(Access right, WireReader in, WireWriter out) {
        ServedMemory memory = find(in.getLong());
        if (!memory.rights.contains(right)) {
            throw in.damaged("the buffer lacks the right " + right);
        }
        PackedPieces pieces = PackedPieces.read(in, memory.size);
        byte[] data = right == Access.READ ? new byte[pieces.bytes()] : in.getBytes();
        Objects.checkFromIndexSize(0, pieces.bytes(), data.length);
        memory.forPeer(() -> {
            try (GpuCopier.Window window = memory.open()) {
                pieces.copy(window, MemorySegment.ofArray(data), right == Access.WRITE);
            }
            return out.putEnum(Verdict.DONE).putBytes(right == Access.READ ? data : new byte[0]);
        });
    }

    private ServedMemory find(long id) {
        ServedMemory memory = buffers.find(id);
        if (memory == null) {
            throw new BufferClosedException("its owner has closed it");
        }
        return memory;
    }
}
