package dev.gda.cli.perf;

import static dev.gda.cli.perf.timing.Bench.verify;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.cli.perf.timing.Bench;
import dev.gda.cli.perf.timing.CoreBinding;
import dev.gda.cli.perf.timing.Participants;
import dev.gda.cli.perf.timing.Unit;
import dev.gda.cli.perf.timing.Workload;
import dev.gda.mux.Providers;
import dev.gda.proxy.ProxyDevice;
import java.util.List;

/** One thread's stream of inline puts through one proxy thread. */
final class ProxyRate implements Family {
    private static final String TEST = "proxy_rate";
    private static final int WINDOW = 64;

    @Override
    public String name() {
        return "proxy";
    }

    @Override
    public List<String> tests() {
        return List.of(TEST);
    }

    @Override
    public int processes(int ranks) {
        return 1;
    }

    @Override
    public void run(List<String> wanted) {
        Bench bench = new Bench(Participants.ALONE, wanted);
        try (ProxyDevice origin = openOnSecondCore();
                ProxyDevice target = openOnSecondCore()) {
            Region words = target.allocate(WINDOW * Long.BYTES);
            RemoteRegion remote = origin.importRegion(words.descriptor());
            QueuePair queuePair = origin.createQueuePair();
            QueuePair responder = target.createQueuePair();
            queuePair.connect(responder.endpoint());
            responder.connect(queuePair.endpoint());
            Workload test = new Workload(TEST, () -> {}, n -> put(queuePair, remote, bench.word(0, 0), n), n -> {
                for (int k = 0; k < WINDOW; k++) {
                    verify(words.segment().getAtIndex(JAVA_LONG, k), bench.word(0, (n - 1) * WINDOW + k));
                }
            });
            bench.measure(test, Long.BYTES, WINDOW, Unit.MOPS);
        }
    }

    private static ProxyDevice openOnSecondCore() {
        Settings settings = Settings.defaults();
        var device = Providers.load().open(settings);
        settings.get(ProxyDevice.SPIN); // its default counts the cores, which binding would hide
        try (var _ = CoreBinding.bind(1, 2)) {
            return ProxyDevice.wrap(device, settings, false);
        }
    }

    private static void put(QueuePair queuePair, RemoteRegion remote, long first, long windows) {
        long address = remote.address();
        int key = remote.key();
        for (long i = 0; i < windows * WINDOW; i++) {
            queuePair.putLong(first + i, address + (i & (WINDOW - 1)) * Long.BYTES, key, Post.DEFAULT);
        }
        queuePair.quiet();
    }
}
