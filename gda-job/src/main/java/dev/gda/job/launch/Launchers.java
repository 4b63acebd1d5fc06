package dev.gda.job.launch;

import dev.gda.api.GdaException;
import dev.gda.api.Setting;
import dev.gda.api.Settings;
import dev.gda.job.link.Addresses;
import dev.gda.job.link.Secret;
import java.net.InetSocketAddress;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Finds out how this process was started. */
public final class Launchers {
    private static final Setting<Integer> RANK = Setting.integer("rank", -1, 0, Launch.MAX_RANKS - 1);
    private static final Setting<Integer> SIZE = Setting.integer("size", 0, 1, Launch.MAX_RANKS);
    private static final Setting<String> RENDEZVOUS = Setting.text("rendezvous", "");

    // A variable only, never a property: a command line is there for every user of the host to read.
    private static final String SECRET = "GDA_SECRET";

    private Launchers() {}

    /** Returns the launch that started this process, or null if it was started alone. */
    public static @Nullable Launch detect(Settings settings) {
        int rank = settings.get(RANK);
        int size = settings.get(SIZE);
        if (rank < 0 && size == 0) {
            return null;
        }
        String rendezvous = settings.get(RENDEZVOUS);
        String secret = settings.environment().get(SECRET);
        if (rank < 0 || size == 0 || rendezvous.isEmpty() || secret == null) {
            throw new GdaException("Cannot join the job: it takes all of GDA_RANK, GDA_SIZE, GDA_RENDEZVOUS and "
                    + SECRET + ". Start the program with 'gda run', or unset them to run alone.");
        }
        return new Launch(rank, size, Secret.of(secret, SECRET), Addresses.parse(rendezvous), false);
    }

    /** Returns the variables from which {@link #detect} gives this rank of a job whose rendezvous is already open. */
    public static Map<String, String> environment(int rank, int size, Secret secret, InetSocketAddress rendezvous) {
        return Map.of(
                RANK.variable(),
                Integer.toString(rank),
                SIZE.variable(),
                Integer.toString(size),
                RENDEZVOUS.variable(),
                Addresses.format(rendezvous),
                SECRET,
                secret.reveal());
    }
}
