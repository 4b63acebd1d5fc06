package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.server.control.ControlChannel;
import dev.gda.server.memory.BufferName;
import java.util.Set;

/** A peer's {@link LocalBuffer}, as one connection reaches it. It holds no resource itself. Thread-safe. */
public final class RemoteBuffer implements AutoCloseable {
    private final ControlChannel channel;
    private final BufferName name;
    private volatile boolean closed;

    RemoteBuffer(ControlChannel channel, BufferName name) {
        this.channel = channel;
        this.name = name;
    }

    public long size() {
        return name.size();
    }

    public Set<Access> rights() {
        return name.rights();
    }

    /** Refuses further transfers. Those that have been started go on. */
    @Override
    public void close() {
        closed = true;
    }

    BufferName through(ControlChannel user) {
        if (!user.equals(channel)) {
            throw new IllegalArgumentException("This buffer was imported from " + channel.peer + ", not from "
                    + user.peer + ". After connecting again, import its descriptor again.");
        } else if (closed) {
            throw new IllegalStateException("This remote buffer is closed. Import it again to use it.");
        }
        return name;
    }
}
