package dev.gda.link;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;

/** Tells which ranks can share memory. */
public final class HostIdentity {
    private static final Setting<String> HOST = Setting.text("host", "");

    // Where the system does not say, only ranks in this JVM are known to be neighbours.
    private static final class ThisProcess {
        static final String NAME = UUID.randomUUID().toString();
    }

    private HostIdentity() {}

    /**
     * Returns the setting {@code host}, or else this boot of the kernel and the network namespace: memory is handed
     * over by local sockets, which do not cross namespaces.
     */
    public static String of(Settings settings) {
        String given = settings.get(HOST);
        if (!given.isEmpty()) {
            return given;
        }
        try {
            return Files.readAllLines(Path.of("/proc/sys/kernel/random/boot_id"))
                            .getFirst() + "/" + Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
        } catch (IOException e) {
            return ThisProcess.NAME;
        }
    }
}
