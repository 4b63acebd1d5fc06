package dev.gda.job;

import dev.gda.api.Settings;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.launch.Launch;
import dev.gda.job.launch.Launchers;
import dev.gda.link.Addresses;
import dev.gda.link.Secret;
import java.io.Serializable;
import java.net.InetSocketAddress;
import java.util.Base64;
import java.util.Map;
import java.util.Objects;

/**
 * All that a rank needs to find a {@link Rendezvous}, for an application that hands it round itself. It holds the
 * job's secret, so send it only by a private way; {@link #toString} does not show it. Immutable.
 *
 * {@snippet :
 * UniqueId id = rendezvous.uniqueId();                 // in the driver
 * try (Shmem shmem = Shmem.init(id.settings(rank))) {} // in each task
 * }
 */
public final class UniqueId implements Serializable {
    private static final long serialVersionUID = 1;
    private static final int VERSION = 1;

    private final int size;
    private final String secret;
    private final InetSocketAddress address;

    UniqueId(int size, Secret secret, InetSocketAddress address) {
        this.size = size;
        this.secret = secret.reveal();
        this.address = address;
    }

    /**
     * Reads what {@link #encode} gave.
     *
     * @throws IllegalArgumentException if the text is damaged
     */
    public static UniqueId decode(String text) {
        try {
            WireReader in = new WireReader(Base64.getUrlDecoder().decode(text.strip()), "unique id");
            in.getInt(VERSION, VERSION);
            int size = in.getInt(1, Launch.MAX_RANKS);
            UniqueId id = new UniqueId(size, Secret.of(in.getString(), "the unique id"), Addresses.read(in));
            in.end();
            return id;
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    "This is not a unique id of this release. Pass the whole text that UniqueId.encode() gave.", e);
        }
    }

    /** Returns one word of text, which holds the secret. */
    public String encode() {
        WireWriter out = new WireWriter().putInt(VERSION).putInt(size).putString(secret);
        Addresses.write(out, address);
        return Base64.getUrlEncoder().withoutPadding().encodeToString(out.toBytes());
    }

    public int size() {
        return size;
    }

    /** Returns the default settings, made to join as this rank, however the process was launched. */
    public Settings settings(int rank) {
        return settings(rank, Settings.defaults());
    }

    public Settings settings(int rank, Settings base) {
        Map<String, String> place = Launchers.environment(
                Objects.checkIndex(rank, size), size, Secret.of(secret, "the unique id"), address);
        return Launchers.overriding(base, place);
    }

    @Override
    public String toString() {
        return "a job of " + size + " at " + Addresses.format(address);
    }
}
