package dev.gda.job.launch;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.link.Secret;
import dev.gda.link.Secrets;
import java.net.InetSocketAddress;
import org.jspecify.annotations.Nullable;

/**
 * What a launcher's variables say.
 *
 * @param source the variables that gave rank and size, for messages
 * @param identity tells this launch from others with the same secret file; may be empty
 * @param rendezvous a place on rank 0's host, if the launcher names one
 * @param oneHost whether all tasks are known to be on this host
 */
record Tasks(
        String source,
        int rank,
        int size,
        String identity,
        @Nullable InetSocketAddress rendezvous,
        boolean oneHost) {
    Tasks {
        if (rank >= size) {
            throw new GdaException("Cannot join the job: " + source + " give rank " + rank + " of " + size
                    + ". Number the ranks from 0 to one less than their count.");
        }
    }

    static Tasks read(Variables variables, String rankName, String sizeName) {
        if (!variables.has(rankName) || !variables.has(sizeName)) {
            throw new GdaException("Cannot join the job: " + rankName + " and " + sizeName
                    + " go together, and only one is set. Set both, or set GDA_SIZE=1 to run alone.");
        }
        int rank = (int) variables.number(rankName, 0, Launch.MAX_RANKS);
        int size = (int) variables.number(sizeName, 0, Launch.MAX_RANKS);
        return new Tasks(rankName + " and " + sizeName, rank, size, "", null, false);
    }

    GdaException cannotJoin(String whyAndCure) {
        return new GdaException("Cannot join the job: " + source + " make this rank " + rank + " of " + size + ", but "
                + whyAndCure + ". To run each task alone, set GDA_SIZE=1.");
    }

    /** Launches with different identities get different secrets from one file, so their ranks cannot mix. */
    Secret secret(Settings settings) {
        Secret secret = Secrets.given(settings, cure -> cannotJoin("the tasks share no secret. " + cure));
        return identity.isEmpty() ? secret : secret.forPurpose(identity);
    }
}
