package dev.gda.it.rdma;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.testing.Eventually;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.IntFunction;

/**
 * The machine that the {@code *InGuest} classes find themselves on. It has four Soft-RoCE devices on two isolated rails:
 * {@code rxe0} reaches {@code rxe2}, and {@code rxe1} reaches {@code rxe3}. Each also reaches itself.
 */
public final class Guest {
    static final int DEVICES = 4;
    static final int RAILS = 2;

    private Guest() {}

    /** Returns settings for verbs on {@code rxe0}, with limits that suit an emulated machine. */
    public static Settings.Builder settings() {
        requireInside();
        return Settings.builder()
                .provider("verbs")
                .heap(16 << 20)
                .timeout(Eventually.PATIENCE)
                .set("devices", "rxe0")
                .set("liveness", Eventually.PATIENCE.toSeconds() + "s");
    }

    /** For {@code Job.launch}: puts the first ranks on one pretended host and the rest on another, with a NIC per rail. */
    public static IntFunction<Settings> twoHosts(int ranksPerHost, Settings.Builder settings) {
        Settings base = settings.build();
        return rank -> base.toBuilder()
                .set("host", rank < ranksPerHost ? "left" : "right")
                .set("devices", rank < ranksPerHost ? "rxe0,rxe1" : "rxe2,rxe3")
                .build();
    }

    /** Returns how much a device has put on its cable. What it sends to itself does not count. */
    public static long bytesSent(int device) {
        try {
            return Long.parseLong(Files.readString(Path.of("/sys/class/net/rail" + device + "/statistics/tx_bytes"))
                    .strip());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /** Takes a device's cable out of its switch, which drops its packets silently. Closing the result mends it. */
    public static Fault cutLink(int device) {
        link("port" + device, "nomaster");
        return () -> link("port" + device, "master fabric" + device % RAILS);
    }

    /** Takes a device's port down. Closing the result brings it up. */
    public static Fault takeDown(int device) {
        link("rail" + device, "down");
        return () -> link("rail" + device, "up");
    }

    /** Something broken on purpose, until it is closed. */
    public interface Fault extends AutoCloseable {
        @Override
        void close();
    }

    /** Keeps a case that was started by name from changing the real machine. */
    static void requireInside() {
        assertThat(Path.of("/run/soft-roce"))
                .as("the guest's mark; run this class through SoftRoceTest")
                .exists();
    }

    private static void link(String name, String change) {
        requireInside();
        try {
            Process ip = new ProcessBuilder(("ip link set " + name + " " + change).split(" "))
                    .inheritIO()
                    .start();
            assertThat(ip.onExit().join().exitValue()).isZero();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }
}
