import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.mux.Providers;

public class Bare {
    public static void main(String[] args) {
        Providers providers = Providers.load();
        try (Device here = providers.open(Settings.defaults());
                Device there = providers.open(Settings.defaults())) {
            QueuePair near = here.createQueuePair();
            QueuePair far = there.createQueuePair();
            near.connect(far.endpoint());
            far.connect(near.endpoint());
            Region memory = there.allocate(Long.BYTES);
            RemoteRegion remote = here.importRegion(memory.descriptor());

            near.putLong(42, remote.address(), remote.key(), Post.DEFAULT);
            long before = near.atomicFetchAdd(remote.address(), remote.key(), 1, Post.DEFAULT);
            System.out.println(here.provider() + ": " + before + ", then " + memory.segment().get(JAVA_LONG, 0));
        }
    }
}
