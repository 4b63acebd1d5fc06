package dev.gda.link;

import dev.gda.api.Setting;
import dev.gda.api.Settings;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.UUID;

/** Tells which ranks can share memory. */
public final class HostIdentity {
    static final Setting<String> HOST = Setting.text("host", "");

    // Where the system does not say, only ranks in this JVM are known to be neighbours.
    private static final class ThisProcess {
        static final String NAME = UUID.randomUUID().toString();
    }

    private HostIdentity() {}

    /** Returns the setting {@code host}, or else the {@link #actual} identity. */
    public static String of(Settings settings) {
        String given = settings.get(HOST);
        return given.isEmpty() ? actual() : given;
    }

    /** Returns this boot of the kernel and the network namespace, which neither local sockets nor loopback cross. */
    public static String actual() {
        try {
            return Files.readAllLines(Path.of("/proc/sys/kernel/random/boot_id"))
                            .getFirst() + "/" + Files.readSymbolicLink(Path.of("/proc/self/ns/net"));
        } catch (IOException e) {
            return ThisProcess.NAME;
        }
    }
}
