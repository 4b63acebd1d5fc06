package dev.gda.job.launch;

import dev.gda.api.Settings;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.link.Addresses;
import dev.gda.link.Secret;
import java.net.InetSocketAddress;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;

/**
 * Starts a job through PMIx, in two rounds. Every rank publishes a public key; then rank 0 publishes the address of its
 * rendezvous and a new secret, sealed for each rank, since a launcher's daemons pass values on unencrypted.
 */
final class PmixLaunch {
    // PMIx belongs to the process and keeps its values, so each join needs keys of its own.
    private static final AtomicInteger JOINS = new AtomicInteger();

    private final Pmix pmix;
    private final int size;
    private final Envelopes envelopes = new Envelopes();
    private final String publicKeys;
    private final String invitation;

    private PmixLaunch(Pmix pmix, int size) {
        this.pmix = pmix;
        this.size = size;
        int join = JOINS.incrementAndGet();
        publicKeys = "gda.key." + join;
        invitation = "gda.invitation." + join;
    }

    static @Nullable Launch detect(Settings settings) {
        Pmix pmix = new Pmix(settings);
        int size = pmix.count(PmixAbi.JOB_SIZE);
        Launch.checkSize(size);
        if (size == 1) {
            pmix.finish();
            return null;
        }
        PmixLaunch launch = new PmixLaunch(pmix, size);
        pmix.share(launch.publicKeys, launch.envelopes.publicKey());
        return pmix.rank() == 0 ? launch.host(settings) : launch.guest();
    }

    private Launch host(Settings settings) {
        MeetingPlace place = MeetingPlace.anywhere(pmix.count(PmixAbi.LOCAL_SIZE) == size, settings);
        Secret secret = Secret.random();
        return new Launch(
                0, size, secret, place.reachAt(), new Launch.Hosting(place.listenAt(), at -> invite(at, secret)));
    }

    private void invite(InetSocketAddress rendezvous, Secret secret) {
        WireWriter out = new WireWriter();
        Addresses.write(out, rendezvous);
        for (int rank = 1; rank < size; rank++) {
            out.putBytes(envelopes.seal(secret, pmix.read(rank, publicKeys)));
        }
        pmix.share(invitation, out.toBytes());
        pmix.finish();
    }

    private Launch guest() {
        pmix.share(invitation, new byte[1]);
        WireReader in = new WireReader(pmix.read(0, invitation), "invitation from rank 0");
        InetSocketAddress rendezvous = Addresses.read(in);
        for (int rank = 1; rank < pmix.rank(); rank++) {
            in.getBytes();
        }
        Secret secret = envelopes.open(in.getBytes(), pmix.read(0, publicKeys));
        pmix.finish();
        return new Launch(pmix.rank(), size, secret, rendezvous, null);
    }
}
