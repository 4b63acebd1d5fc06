package dev.gda.server;

import dev.gda.api.Access;
import dev.gda.api.RemoteRegion;
import java.util.Set;

/** A peer's {@link LocalBuffer}, as one connection reaches it. It closes with the connection. Thread-safe. */
public final class RemoteBuffer implements AutoCloseable {
    private final Connection connection;
    private final RemoteRegion region;

    RemoteBuffer(Connection connection, RemoteRegion region) {
        this.connection = connection;
        this.region = region;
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
        connection.forget(this);
        region.close();
    }

    RemoteRegion through(Connection user) {
        if (!user.equals(connection)) {
            throw new IllegalArgumentException("This buffer was imported from " + connection.peer() + ", not from "
                    + user.peer() + ". After connecting again, import a new descriptor.");
        }
        return region;
    }
}
