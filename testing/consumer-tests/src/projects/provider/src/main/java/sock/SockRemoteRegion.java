package sock;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import dev.gda.api.wire.Descriptor;
import dev.gda.api.wire.WireReader;
import java.lang.foreign.MemorySegment;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Collectors;
import java.util.stream.Stream;

final class SockRemoteRegion implements RemoteRegion {
    private final long address;
    private final long size;
    private final int key;
    private final Set<Access> rights;
    private final BooleanSupplier deviceClosed;
    private volatile boolean closed;

    SockRemoteRegion(byte[] descriptor, BooleanSupplier deviceClosed) {
        WireReader in = Descriptor.REGION.open(Packet.PROVIDER, descriptor);
        address = in.getLong();
        size = in.getLong();
        key = in.getInt();
        rights = Stream.of(Access.values()).filter(_ -> in.getBoolean()).collect(Collectors.toUnmodifiableSet());
        in.end();
        this.deviceClosed = deviceClosed;
    }

    @Override
    public long address() {
        return address;
    }

    @Override
    public long size() {
        return size;
    }

    @Override
    public int key() {
        if (closed || deviceClosed.getAsBoolean()) {
            throw new IllegalStateException("This imported region is closed");
        }
        return key;
    }

    @Override
    public Set<Access> rights() {
        return rights;
    }

    @Override
    public MemorySegment mapped() {
        return null;
    }

    @Override
    public void close() {
        closed = true;
    }
}
