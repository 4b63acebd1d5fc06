package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import dev.gda.testing.Prerequisites;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class OtherLaunchersTest {
    @TempDir
    Path folder;

    @Test
    void mpirunStartsAJobThatCanJoinAgain() {
        // The variables of a surrounding Slurm step must not be believed.
        Result result = mpirun(
                        "-n",
                        3,
                        "env",
                        "SLURM_STEP_ID=0",
                        "SLURM_PROCID=0",
                        "SLURM_STEP_NUM_TASKS=1",
                        Command.GDA,
                        "java",
                        Scenario.class,
                        "ring-twice")
                .run()
                .succeeded();
        assertThat(result.lines()).hasSize(6).containsOnly("0 of 3 got 2", "1 of 3 got 0", "2 of 3 got 1");
    }

    @Test
    void underMpirunWithoutPmixTheTasksAreRefused() {
        Result result = mpirun("-n", 2, Command.GDA, "java", Scenario.class, "ring")
                .env("GDA_PMIX_LIBRARY", "libabsent.so")
                .run();
        assertThat(result.err()).contains("libabsent.so does not load. Install it");
        assertThat(result.out()).doesNotContain("0 of 1");
        assertThat(result.status()).isNotZero();
    }

    @Test
    void underMpirunATaskThatNeverJoinsEndsTheWait() {
        Result result = mpirun("-n", 1, Command.GDA, "java", Scenario.class, "ring", ":", "-n", 1, "sleep", 170)
                .env("GDA_STARTUP", "1s")
                .run();
        assertThat(result.err()).contains("GdaTimeoutException", "raise GDA_STARTUP");
        assertThat(result.status()).isNotZero();
    }

    @Test
    void thePrintedClassPathIsAllThatPlainJavaNeeds() throws IOException {
        Path secret = Files.writeString(folder.resolve("secret"), "0123456789abcdef\r\n");
        String classPath = Command.gda("classpath").run().succeeded().out().strip();
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        Command task = Command.of(java, "--enable-native-access=ALL-UNNAMED", "-cp", classPath, Scenario.class, "ring")
                .env("WORLD_SIZE", 2)
                .env("MASTER_ADDR", "localhost")
                .env("GDA_PORT", freePort())
                .env("GDA_SECRET_FILE", secret);
        try (Running second = task.env("RANK", 1).start()) {
            assertThat(task.env("RANK", 0).run()).isEqualTo(new Result(0, "0 of 2 got 1\n", ""));
            assertThat(second.await()).isEqualTo(new Result(0, "1 of 2 got 0\n", ""));
        }
    }

    @Test
    void theSecretIsInNoCommandLineLogOrSocket() throws IOException {
        Prerequisites.requireProgram("strace", "strace");
        Path trace = folder.resolve("trace");
        Path kept = folder.resolve("secret");
        Result result = Command.of(
                        "strace",
                        "-f",
                        "--seccomp-bpf",
                        "-yy",
                        "-s",
                        1_000_000,
                        "-o",
                        trace,
                        "-e",
                        "trace=execve,write,writev,sendto,sendmsg",
                        Command.GDA,
                        "run",
                        "-n",
                        2,
                        "--log",
                        "trace",
                        Scenario.class,
                        "keep-secret",
                        kept)
                .run()
                .succeeded();
        String secret = Files.readString(kept);
        List<String> calls = Files.readAllLines(trace, StandardCharsets.ISO_8859_1);

        assertThat(secret).hasSize(64);
        assertThat(calls).as("the trace can show the secret").anyMatch(call -> call.contains(secret));
        assertThat(calls).anyMatch(call -> call.contains("<TCP")).anyMatch(call -> call.contains("RankMain"));
        assertThat(calls)
                .filteredOn(call -> call.matches("\\d+ +(execve|\\w+\\(\\d+<(TCP|UNIX|socket)).*"))
                .hasSizeGreaterThan(20)
                .noneMatch(call -> call.contains(secret));
        assertThat(result.out() + result.err()).contains("DEBUG").doesNotContain(secret);
    }

    private static Command mpirun(Object... words) {
        Prerequisites.requireProgram("mpirun", "openmpi-bin");
        Stream<Object> options = Stream.of("mpirun", "--oversubscribe", "--bind-to", "none");
        return Command.of(Stream.concat(options, Stream.of(words)).toArray())
                .env("OMPI_ALLOW_RUN_AS_ROOT", 1)
                .env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", 1)
                .env("OMPI_MCA_oob_tcp_if_include", "lo");
    }

    private static int freePort() throws IOException {
        try (ServerSocket socket = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            return socket.getLocalPort();
        }
    }
}
