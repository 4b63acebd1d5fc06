package dev.gda.it.network;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Device;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.mux.Providers;
import dev.gda.tck.ContractMain;
import dev.gda.testing.CCompiler;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Ucx;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.function.IntSupplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** A process loads one UCX once, and one caught signal can hide the next, so each case has a JVM of its own. */
class UcxLoadingTest {
    @Test
    void theJvmKeepsItsHandlers() {
        theJvmKeepsItsSignals("hooks", "system");
    }

    @FullMatrixOnly
    @ParameterizedTest
    @CsvSource({
        "null,system",
        "divide,system",
        "overflow,system",
        "exit,system",
        "null,second",
        "divide,second",
        "overflow,second",
        "hooks,second",
        "exit,second"
    })
    void theJvmKeepsItsSignals(String trial, String library) {
        try (ChildJvm jvm = start(library, trial)) {
            assertThat(jvm.awaitSuccess()).endsWith("survived\n").doesNotContain("UCX");
        }
    }

    @FullMatrixOnly
    @ParameterizedTest
    @ValueSource(strings = {"system", "second"})
    void aHangUpStillRunsShutdownHooks(String library) {
        try (ChildJvm jvm = start(library, "hangup")) {
            jvm.expect("waiting");
            jvm.signal("HUP");
            jvm.expect("hook ran");
            assertThat(jvm.awaitExit()).isEqualTo(128 + 1);
        }
    }

    @ParameterizedTest
    @CsvSource({"/nowhere/libucp.so.0,No such file", "libm.so.6,has no function ucp_get_version"})
    void aWrongLibraryIsExplained(String library, String cause) {
        try (ChildJvm jvm = ChildJvm.start(List.of(), Map.of("GDA_UCX_LIBRARY", library), Trial.class.getName(), "")) {
            assertThat(jvm.expect("unavailable")).contains(cause, "libucx0", "GDA_UCX_LIBRARY");
        }
    }

    /** The stand-in has only a version, which is all that is asked before the refusal. */
    @Test
    void releaseOneTwentyIsRefusedOnLoopbackByName(@TempDir Path folder) {
        String library = CCompiler.sharedLibrary(
                        folder.resolve("libucp.so"),
                        "void ucp_get_version(unsigned *a, unsigned *b, unsigned *c) { *a = 1, *b = 20, *c = 1; }")
                .toString();
        try (ChildJvm jvm = ChildJvm.start(List.of(), Map.of("GDA_UCX_LIBRARY", library), Trial.class.getName(), "")) {
            assertThat(jvm.expect("unavailable")).contains("UCX 1.20.1 cannot connect over loopback", "GDA_DEVICES");
        }
    }

    @Test
    @FullMatrixOnly
    void theSecondInstallationPassesASampleOfTheContract() {
        try (ChildJvm jvm = ChildJvm.start(
                List.of("-Dgda.contract.sample=true", "-Dgda.ucx.library=" + Ucx.secondLibrary()),
                Map.of(),
                ContractMain.class.getName(),
                "dev.gda.it.contract.UcxContractTest")) {
            assertThat(jvm.awaitSuccess()).contains("passed, 0 failed");
        }
    }

    private static ChildJvm start(String library, String trial) {
        Ucx.require();
        // As on a cluster whose profile asks UCX for backtraces.
        Map<String, String> environment =
                new HashMap<>(Map.of("UCX_HANDLE_ERRORS", "bt", "UCX_ERROR_SIGNALS", "ILL,SEGV,BUS,FPE"));
        if (library.equals("second")) {
            environment.put("GDA_UCX_LIBRARY", Ucx.secondLibrary());
        }
        // Under nohup a child inherits an ignored SIGHUP, and the JVM leaves it so.
        return ChildJvm.startUnder(
                List.of("env", "--default-signal"), List.of("-Xbatch"), environment, Trial.class.getName(), trial);
    }

    static final class Trial {
        private static final int SIGACTION_BYTES = 152;
        private static final int CODE_BYTES = 16;
        private static int[] array = {1};
        private static int divisor = 1;

        public static void main(String[] arguments) throws InterruptedException {
            List<String> before = hooks();
            Device device;
            try {
                device = Providers.load()
                        .open(Settings.builder()
                                .provider("ucx")
                                .set("devices", "lo")
                                .build());
            } catch (ProviderUnavailableException e) {
                System.out.println("unavailable " + e.getMessage());
                return;
            }
            switch (arguments[0]) {
                case "null" -> trap(NullPointerException.class, () -> array.length, () -> array = null);
                case "divide" -> trap(ArithmeticException.class, () -> 7 / divisor, () -> divisor = 0);
                case "overflow" -> trap(StackOverflowError.class, Trial::descend, () -> divisor = 0);
                case "hooks" -> {
                    if (!hooks().equals(before)) {
                        throw new AssertionError(before + " became " + hooks());
                    }
                }
                case "exit" -> startTraffic(device);
                default -> {
                    Runtime.getRuntime().addShutdownHook(new Thread(() -> System.out.println("hook ran")));
                    System.out.println("waiting");
                    Thread.sleep(Long.MAX_VALUE);
                }
            }
            System.out.println("survived");
        }

        /** Compiled code finds the fault by a signal, so the work is made hot first. */
        private static void trap(Class<? extends Throwable> expected, IntSupplier work, Runnable spoil) {
            for (int i = 0; i < 20_000; i++) {
                work.getAsInt();
            }
            spoil.run();
            try {
                work.getAsInt();
            } catch (RuntimeException | StackOverflowError e) {
                if (expected.isInstance(e)) {
                    return;
                }
            }
            throw new AssertionError("No " + expected);
        }

        private static int descend() {
            return divisor == 0 ? descend() + 1 : 0;
        }

        /** Returns every signal's handler, and the first instructions of the functions that UCX would patch. */
        private static List<String> hooks() {
            List<String> hooks = new ArrayList<>();
            try (Arena arena = Arena.ofConfined()) {
                MemorySegment action = arena.allocate(SIGACTION_BYTES, Long.BYTES);
                for (int signal = 1; signal < 32; signal++) {
                    Libc.call("sigaction", signal, 0, action.address());
                    hooks.add(signal + ":" + action.get(ValueLayout.JAVA_LONG, 0));
                }
            }
            for (String function : List.of("mmap", "munmap", "madvise", "brk", "malloc", "free")) {
                MemorySegment code = Libc.memoryAt(Libc.function(function).address(), CODE_BYTES);
                hooks.add(function + ":" + HexFormat.of().formatHex(code.toArray(ValueLayout.JAVA_BYTE)));
            }
            return hooks;
        }

        /** Leaves the device open and busy while the JVM exits. */
        private static void startTraffic(Device device) {
            Region region = device.allocate(16 << 20);
            RemoteRegion remote = device.importRegion(region.descriptor());
            QueuePair one = device.createQueuePair();
            QueuePair other = device.createQueuePair();
            one.connect(other.endpoint());
            other.connect(one.endpoint());
            one.atomicFetchAdd(remote.address(), remote.key(), 1, Post.DEFAULT);
            for (int i = 0; i < 200; i++) {
                one.get(region.address(), region.key(), remote.address() + (8 << 20), remote.key(), 8 << 20, 0);
            }
        }
    }
}
