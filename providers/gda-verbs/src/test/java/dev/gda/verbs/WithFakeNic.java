package dev.gda.verbs;

import dev.gda.api.Device;
import dev.gda.api.QueuePair;
import dev.gda.api.QueuePairOptions;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.testing.FakeVerbs;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Two connected queue pairs and a region, on the stand-in library. */
abstract class WithFakeNic {
    @RegisterExtension
    final FakeVerbs fake = new FakeVerbs();

    final Settings.Builder settings = Settings.builder().environment(Map.of()).set("timeout", "60s");
    QueuePairOptions options = QueuePairOptions.DEFAULT.withPeer("rank 7");
    Device device;
    QueuePair origin;
    QueuePair target;
    Region region;
    RemoteRegion remote;

    @AfterEach
    void close() {
        if (device != null) {
            device.close();
        }
    }

    Device open() {
        device = new VerbsProvider()
                .open("fake_0", settings.set("rdma.library", fake.path()).build());
        return device;
    }

    Device connect() {
        origin = open().createQueuePair(options);
        target = device.createQueuePair(options);
        origin.connect(target.endpoint());
        target.connect(origin.endpoint());
        region = device.allocate(1 << 16);
        remote = device.importRegion(region.descriptor());
        return device;
    }
}
