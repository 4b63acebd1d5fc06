package sock;

import dev.gda.api.Access;
import dev.gda.api.MessageHandler;
import dev.gda.api.Operation;
import dev.gda.api.QueuePair;
import dev.gda.api.base.RegionTable;
import java.lang.foreign.MemorySegment;
import java.util.UUID;

/** The half of a queue pair that does what a NIC would: a thread that carries out the peer's requests. */
final class Target {
    private static final Operation[] OPERATIONS = Operation.values();

    final String name = "sock-" + UUID.randomUUID();

    private final Socket listener = Socket.listenAt(name);
    private final RegionTable<SockRegion> regions;
    private final Thread thread;
    private final int[] numbers;
    private final int[] lengths;
    private final MemorySegment payloads;
    private volatile long arrived;
    private volatile long delivered;
    private volatile Socket socket;
    private volatile boolean closed;

    Target(RegionTable<SockRegion> regions, int depth) {
        this.regions = regions;
        numbers = new int[depth];
        lengths = new int[depth];
        payloads = MemorySegment.ofArray(new long[depth * QueuePair.MESSAGE_LIMIT / Long.BYTES]);
        thread = Thread.ofPlatform().daemon().name("sock-target").start(this::serve);
    }

    int receive(int limit, MessageHandler handler) {
        int count = 0;
        for (; count < limit && delivered < arrived; count++) {
            int slot = (int) (delivered % numbers.length);
            try {
                handler.onMessage(numbers[slot], payloads, (long) slot * QueuePair.MESSAGE_LIMIT, lengths[slot]);
            } finally {
                delivered++;
            }
        }
        return count;
    }

    void close() {
        closed = true;
        listener.shutDown();
        if (socket != null) {
            socket.shutDown();
        }
        try {
            thread.join();
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        }
    }

    private void serve() {
        socket = listener.accept();
        listener.close();
        if (socket == null) {
            return;
        }
        try {
            Packet packet = new Packet();
            for (long bytes; !closed && (bytes = socket.receive(packet)) != 0; ) {
                if (bytes != Socket.NOTHING_YET) {
                    Operation operation = OPERATIONS[(int) packet.get(Packet.KIND)];
                    int outcome = operation == Operation.SEND ? deliver(packet) : access(operation, packet);
                    boolean data = operation == Operation.GET && outcome == Packet.DONE;
                    socket.send(packet.set(Packet.KIND, outcome), data ? packet.get(Packet.BYTES) : 0);
                }
            }
        } finally {
            socket.close();
        }
    }

    private int deliver(Packet packet) {
        if (arrived - delivered == numbers.length) {
            return Packet.NO_ROOM;
        }
        int slot = (int) (arrived % numbers.length);
        numbers[slot] = (int) packet.get(Packet.VALUE);
        lengths[slot] = (int) packet.get(Packet.BYTES);
        MemorySegment.copy(packet.memory, Packet.HEADER, payloads, (long) slot * QueuePair.MESSAGE_LIMIT, lengths[slot]);
        arrived++;
        return Packet.DONE;
    }

    private int access(Operation operation, Packet packet) {
        Access right = operation == Operation.PUT ? Access.WRITE : operation == Operation.GET ? Access.READ : Access.ATOMIC;
        SockRegion region = regions.find(RegionTable.LOCAL, (int) packet.get(Packet.KEY));
        long address = packet.get(Packet.ADDRESS);
        boolean done = region != null
                && region.rights().contains(right)
                && region.covers(address, packet.get(Packet.REMAINING))
                && (right == Access.ATOMIC
                        ? region.atomic(operation == Operation.ATOMIC_ADD, address, packet)
                        : region.copy(right == Access.WRITE, address, packet, packet.get(Packet.BYTES)));
        return done ? Packet.DONE : Packet.REFUSED;
    }
}
