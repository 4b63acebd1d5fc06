package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import dev.gda.server.control.ControlChannel;
import java.util.Set;
import java.util.function.Consumer;

/** A peer's {@link LocalBuffer}, as one connection reaches it. It closes with the connection. Thread-safe. */
public final class RemoteBuffer implements AutoCloseable {
    private final ControlChannel channel;
    private final RemoteRegion region;
    private final Consumer<RemoteBuffer> onClose;

    RemoteBuffer(ControlChannel channel, RemoteRegion region, Consumer<RemoteBuffer> onClose) {
        this.channel = channel;
        this.region = region;
        this.onClose = onClose;
    }

    public long size() {
        return region.size();
    }

    public Set<Access> rights() {
        return region.rights();
    }

    /** Forgets the buffer. Let its transfers complete first. */
    @Override
    public void close() {
        onClose.accept(this);
        region.close();
    }

    RemoteRegion through(ControlChannel user) {
        if (!user.equals(channel)) {
            throw new IllegalArgumentException("This buffer was imported from " + channel.peer + ", not from "
                    + user.peer + ". After connecting again, import a new descriptor.");
        }
        return region;
    }
}
