package dev.gda.rdmacore;

import dev.gda.api.Settings;
import dev.gda.testing.FakeVerbs;
import java.util.Map;
import org.junit.jupiter.api.extension.RegisterExtension;

/** Points the settings at the stand-in library. */
abstract class WithFakeVerbs {
    static final int INFINIBAND = 1;
    static final int DOWN = 1;
    static final long LINK_LOCAL = 0xfe80L << 48;
    static final long IPV4 = 0xffffL << 32;

    @RegisterExtension
    final FakeVerbs fake = new FakeVerbs();

    Settings settings(String... namesAndValues) {
        Settings.Builder builder = Settings.builder().environment(Map.of()).set("rdma.library", fake.path());
        for (int i = 0; i < namesAndValues.length; i += 2) {
            builder.set(namesAndValues[i], namesAndValues[i + 1]);
        }
        return builder.build();
    }
}
