package dev.gda.job.launch;

import dev.gda.api.Settings;
import dev.gda.api.os.Networks;
import dev.gda.api.wire.WireReader;
import dev.gda.api.wire.WireWriter;
import dev.gda.job.launch.pmi.KeyExchange;
import dev.gda.job.launch.pmi.KeyValueStore;
import dev.gda.link.Addresses;
import dev.gda.link.HostIdentity;
import dev.gda.link.Secret;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/**
 * Starts a job through PMI or PMIx, in two rounds. Every rank publishes its host and a public key; then rank 0 publishes
 * the addresses of its rendezvous and a new secret, encrypted for each rank, since a launcher's daemons pass values on
 * as they are.
 */
final class PmiLaunch {
    /** As many as fit in one value. */
    private static final int MOST_ADDRESSES = 16;

    // The launcher keeps its values, so each join needs keys of its own.
    private static final AtomicInteger JOINS = new AtomicInteger();

    private final KeyValueStore store;
    private final Consumer<Launch> onFinished;
    private final KeyExchange keys = new KeyExchange();
    private final String host = HostIdentity.actual();
    private final String prefix = "gda" + JOINS.incrementAndGet() + ".";

    private PmiLaunch(KeyValueStore store, Consumer<Launch> onFinished) {
        this.store = store;
        this.onFinished = onFinished;
    }

    /** Returns null for a job of one. {@code onFinished} gets a launch that joins the same ranks again with no store. */
    static @Nullable Launch through(KeyValueStore store, Settings settings, Consumer<Launch> onFinished) {
        Launch.checkSize(store.size());
        if (store.size() == 1) {
            store.finish();
            return null;
        }
        PmiLaunch launch = new PmiLaunch(store, onFinished);
        store.put(
                launch.prefix + "rank",
                new WireWriter()
                        .putString(launch.host)
                        .putBytes(launch.keys.publicKey())
                        .toBytes());
        store.fence();
        return store.rank() == 0 ? launch.asRankZero(settings) : launch.asOtherRank();
    }

    private Launch asRankZero(Settings settings) {
        Secret secret = Secret.random();
        boolean oneHost = true;
        for (int rank = 1; rank < store.size(); rank++) {
            WireReader in = read(rank, "rank");
            oneHost &= in.getString().equals(host);
            store.put(prefix + "secret" + rank, keys.seal(secret, in.getBytes()));
        }
        RendezvousAddresses place = oneHost ? RendezvousAddresses.loopback(0) : RendezvousAddresses.anyPort(settings);
        List<InetAddress> offered = place.offered();
        return new Launch(0, store.size(), secret, place.reachAt(), new Launch.Hosting(place.listenAt(), at -> {
            WireWriter out = new WireWriter();
            Addresses.write(out, at);
            List<InetAddress> few = offered.subList(0, Math.min(offered.size(), MOST_ADDRESSES));
            out.putInt(few.size());
            few.forEach(address -> Addresses.write(out, new InetSocketAddress(address, at.getPort())));
            store.put(prefix + "rendezvous", out.toBytes());
            store.fence();
            InetSocketAddress samePort = new InetSocketAddress(place.listenAt().getAddress(), at.getPort());
            finish(new Launch(0, store.size(), secret, at, new Launch.Hosting(samePort, _ -> {})));
        }));
    }

    private Launch asOtherRank() {
        store.fence();
        WireReader first = read(0, "rank");
        boolean sameHost = first.getString().equals(host);
        Secret secret = keys.open(store.get(0, prefix + "secret" + store.rank()), first.getBytes());
        WireReader in = read(0, "rendezvous");
        InetSocketAddress fromItsHost = Addresses.read(in);
        List<InetSocketAddress> fromOthers = new ArrayList<>();
        for (int count = in.getCount(); count > 0; count--) {
            fromOthers.add(Addresses.read(in));
        }
        // An address that every host has, such as docker0's, leads back here; it is tried only for want of any other.
        List<InetAddress> own = Networks.outward();
        List<InetSocketAddress> foreign =
                fromOthers.stream().filter(at -> !own.contains(at.getAddress())).toList();
        List<InetSocketAddress> candidates = sameHost ? List.of(fromItsHost) : foreign.isEmpty() ? fromOthers : foreign;
        return finish(new Launch(store.rank(), store.size(), secret, candidates, null));
    }

    private Launch finish(Launch again) {
        store.finish();
        onFinished.accept(again);
        return again;
    }

    private WireReader read(int rank, String key) {
        return new WireReader(store.get(rank, prefix + key), "value from rank " + rank);
    }
}
