package dev.gda.ring;

import dev.gda.api.Capabilities;
import dev.gda.api.base.Import;
import dev.gda.api.base.LocalMemory;
import dev.gda.api.base.Registration;
import dev.gda.api.base.RemoteMemory;
import dev.gda.api.wire.WireReader;
import org.jspecify.annotations.Nullable;

/** One open NIC, as far as a direct provider needs it: everything but the data path. Thread-safe. */
public interface RingBackEnd extends AutoCloseable {
    /**
     * Returns what the NIC advertises. The provider lowers the inline limit to its own, and turns atomics off if they
     * fail its probe. The inline limit is at least {@link dev.gda.api.QueuePair#MESSAGE_LIMIT}.
     */
    Capabilities capabilities();

    /** See {@link dev.gda.api.Device#pciAddress()}. */
    default @Nullable String pciAddress() {
        return null;
    }

    /** Registers memory with the NIC. */
    Registration register(LocalMemory memory);

    /** Reads what the peer's {@link Registration#describe} wrote: by default the rkey. The peer may be this back end. */
    default Import importMemory(RemoteMemory memory, WireReader in) {
        int rkey = in.getInt();
        return () -> rkey;
    }

    /** Creates a queue pair that takes receives at once, and sends after {@link Rings#connect}. */
    Rings createRings(RingSizes sizes);

    /** Called once, after all rings, registrations and imports have been released. */
    @Override
    void close();
}
