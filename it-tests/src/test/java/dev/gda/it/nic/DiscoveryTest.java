package dev.gda.it.nic;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.mux.Providers;
import dev.gda.ring.Unchecked;
import dev.gda.testing.ChildJvm;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.spi.ToolProvider;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.NullMarked;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.slf4j.Logger;

/** A third party's providers, built with the exported API alone and found in a JVM of their own. */
class DiscoveryTest {
    @TempDir
    static Path folder;

    private static String library;
    private static String path;

    @BeforeAll
    static void buildTheThirdParty() throws IOException {
        Path module = Files.writeString(folder.resolve("module-info.java"), """
                module third.party {
                    requires dev.gda.mux;
                    requires dev.gda.ring;
                    provides dev.gda.api.spi.Provider with third.Main.Broken, third.Main.Card;
                }
                """);
        Path main = Files.writeString(folder.resolve("Main.java"), """
                package third;

                import dev.gda.api.*;
                import dev.gda.api.spi.*;

                public class Main {
                    public static class Card implements Provider {
                        public String name() { return "card"; }
                        public int priority() { return 1; }
                        public boolean crossesHosts() { return true; }
                        public java.util.List<String> devices(Settings settings) {
                            throw new ProviderUnavailableException("There is no card.", "Fit one.");
                        }
                        public Device open(String device, Settings settings) { throw new AssertionError(); }
                    }

                    public static class Broken extends Card {
                        public Broken() { throw new NoClassDefFoundError("some/Dependency"); }
                    }

                    public static void main(String[] arguments) {
                        IO.println("named " + dev.gda.mux.Providers.class.getModule().isNamed());
                        IO.println("memory " + dev.gda.ring.Unchecked.memory(java.lang.invoke.MethodHandles.lookup()).byteSize());
                        for (var found : dev.gda.mux.Providers.load().probe(Settings.defaults())) {
                            IO.println(found.provider() + ": " + found.problem().getMessage());
                        }
                    }
                }
                """);
        Path classes = folder.resolve("classes");
        Files.writeString(
                Files.createDirectories(classes.resolve("META-INF/services")).resolve("dev.gda.api.spi.Provider"),
                "third.Main$Broken\nthird.Main$Card\n");
        library = Stream.of(Providers.class, Unchecked.class, Settings.class, Logger.class, NullMarked.class)
                .map(type ->
                        type.getProtectionDomain().getCodeSource().getLocation().getPath())
                .collect(Collectors.joining(File.pathSeparator));
        path = compile(classes, module, main);
    }

    /** Returns the path to run them with. */
    private static String compile(Path classes, Path module, Path main) {
        String[] javac = {"-p", library, "-d", classes.toString(), module.toString(), main.toString()};
        assertThat(ToolProvider.findFirst("javac").orElseThrow().run(System.out, System.err, javac))
                .isZero();
        return library + File.pathSeparator + classes;
    }

    @Test
    void aModuleThatIsNoProviderIsRefusedUncheckedMemory(@TempDir Path own) throws IOException {
        Path module = Files.writeString(own.resolve("module-info.java"), "module plain { requires dev.gda.ring; }");
        Path main = Files.writeString(own.resolve("Main.java"), """
                package plain;

                public class Main {
                    public static void main(String[] arguments) {
                        dev.gda.ring.Unchecked.memory(java.lang.invoke.MethodHandles.lookup());
                    }
                }
                """);
        List<String> arguments = List.of("-p", compile(own.resolve("classes"), module, main), "-m", "plain/plain.Main");
        try (ChildJvm child = new ChildJvm(arguments, Map.of())) {
            assertThat(child.awaitExit()).isNotZero();
            assertThat(child.output()).contains("IllegalCallerException", "Only a provider", "module plain");
        }
    }

    @ParameterizedTest
    @CsvSource({"--module-path, --module=third.party/third.Main, true", "--class-path, third.Main, false"})
    void aProviderIsFoundWithItsReasonThoughAnotherFailsToLoad(String option, String main, boolean named) {
        List<String> arguments = new ArrayList<>(ChildJvm.LIGHT);
        arguments.removeIf(flag -> flag.startsWith("--enable-native-access"));
        arguments.addAll(List.of(option, path, main));
        try (ChildJvm child = new ChildJvm(arguments, Map.of())) {
            assertThat(child.awaitSuccess())
                    .contains(
                            "named " + named,
                            "card: There is no card. Fit one.",
                            "Broken",
                            "some/Dependency",
                            "memory " + Long.MAX_VALUE);
        }
    }
}
