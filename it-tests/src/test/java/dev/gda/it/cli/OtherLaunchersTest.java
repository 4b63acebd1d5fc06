package dev.gda.it.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.gda.api.Settings;
import dev.gda.it.cli.Command.Result;
import dev.gda.it.cli.Command.Running;
import dev.gda.job.Rendezvous;
import dev.gda.shmem.Shmem;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OtherLaunchersTest {
    @TempDir
    Path folder;

    @Test
    @FullMatrixOnly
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
    @FullMatrixOnly
    void underMpirunWithoutPmixTheTasksAreRefused() {
        Result result = mpirun("-n", 2, Command.GDA, "java", Scenario.class, "ring")
                .env("GDA_PMIX_LIBRARY", "libabsent.so")
                .run();
        assertThat(result.err()).contains("libabsent.so does not load. Install it");
        assertThat(result.out()).doesNotContain("0 of 1");
        assertThat(result.status()).isNotZero();
    }

    @Test
    @FullMatrixOnly
    void underMpirunATaskThatNeverJoinsEndsTheWait() {
        assertEndsTheWait(OtherLaunchersTest::mpirun);
    }

    /** The variables are those that mpiexec's daemon passes on when srun has started it. */
    @ParameterizedTest
    @ValueSource(strings = {"-pmi-port", "-launcher=fork"})
    void mpiexecStartsAJobThatCanJoinAgain(String option) {
        Result result = mpiexec(
                        option,
                        "-n",
                        2,
                        "env",
                        "SLURM_STEP_ID=0",
                        "SLURM_PROCID=0",
                        "SLURM_STEP_NUM_TASKS=1",
                        "PMIX_RANK=0",
                        "PMIX_NAMESPACE=slurm.pmix.7.0",
                        Command.GDA,
                        "java",
                        Scenario.class,
                        "ring-twice")
                .run()
                .succeeded();
        assertThat(result.lines()).hasSize(4).containsOnly("0 of 2 got 1", "1 of 2 got 0");
    }

    @Test
    @FullMatrixOnly
    void underMpiexecOneTaskRunsAloneAndOneThatNeverJoinsEndsTheWait() {
        assertThat(mpiexec("-pmi-port", "-n", 1, Command.GDA, "java", Scenario.class, "ring-twice")
                        .run()
                        .succeeded()
                        .lines())
                .containsExactly("0 of 1 got 0", "0 of 1 got 0");
        assertEndsTheWait(OtherLaunchersTest::mpiexec);
    }

    @Test
    @FullMatrixOnly
    void srunStartsAJobWithPmixOrASecretFileAndIsRefusedWithNeither() throws IOException {
        Prerequisites.requireProgram("srun", "slurmctld slurmd slurm-client");
        Prerequisites.require(
                Command.of("unshare", "--net", "--pid", "--fork", "--mount-proc", "true")
                                .run()
                                .status()
                        == 0,
                "tools/with-slurm needs root, with the right to make namespaces");
        String script = """
        srun --mpi=pmix -n 2 "$@" >pmix &&
        srun --mpi=pmi2 -n 2 "$@" >pmi2 &&
        GDA_SECRET_FILE=secret srun --mpi=none -n 2 "$@" >plain &&
        ! srun --mpi=none -n 2 "$@" >refused 2>&1
        """;
        Files.writeString(folder.resolve("secret"), "0123456789abcdef");
        Command.of(
                        Command.ROOT.resolve("tools/with-slurm"),
                        "sh",
                        "-c",
                        script,
                        "sh",
                        Command.GDA,
                        "java",
                        Scenario.class,
                        "ring")
                .in(folder)
                .run()
                .succeeded();
        for (String way : List.of("pmix", "pmi2", "plain")) {
            assertThat(Files.readAllLines(folder.resolve(way)))
                    .containsExactlyInAnyOrder("0 of 2 got 1", "1 of 2 got 0");
        }
        assertThat(folder.resolve("refused"))
                .content()
                .contains("make this rank 1 of 2", "Set GDA_SECRET_FILE")
                .doesNotContain("0 of 1");
    }

    @Test
    void aUniqueIdJoinsProcessesThatNoLauncherStarted() {
        try (Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());
                Running other = Command.gda("java", Scenario.class, "unique-id", 1)
                        .input(rendezvous.uniqueId().encode())
                        .start()) {
            Shmem.run(
                    rendezvous.uniqueId().settings(0),
                    shmem -> assertThat(Scenario.ring(shmem)).isEqualTo("0 of 2 got 1"));
            assertThat(other.await().succeeded().lines()).containsExactly("1 of 2 got 0");
        }
    }

    /** The variables are those that torchrun 2 sets with {@code --nnodes 2 --nproc-per-node 1}. */
    @Test
    @FullMatrixOnly
    void thePrintedClassPathAndTorchrunsVariablesAreAllThatPlainJavaNeeds() throws IOException {
        Path secret = Files.writeString(folder.resolve("secret"), "0123456789abcdef\r\n");
        String classPath = Command.gda("classpath").run().succeeded().out().strip();
        Path java = Path.of(System.getProperty("java.home"), "bin", "java");
        Command task = Command.of(java, "--enable-native-access=ALL-UNNAMED", "-cp", classPath, Scenario.class, "ring")
                .env("WORLD_SIZE", 2)
                .env("MASTER_ADDR", "localhost")
                .env("MASTER_PORT", 29500)
                .env("LOCAL_RANK", 0)
                .env("LOCAL_WORLD_SIZE", 1)
                .env("TORCHELASTIC_RUN_ID", "none")
                .env("TORCHELASTIC_RESTART_COUNT", 0)
                .env("GDA_PORT", freePort())
                .env("GDA_SECRET_FILE", secret);
        try (Running second = task.env("RANK", 1).start()) {
            assertThat(task.env("RANK", 0).run()).isEqualTo(new Result(0, "0 of 2 got 1\n", ""));
            assertThat(second.await()).isEqualTo(new Result(0, "1 of 2 got 0\n", ""));
        }
    }

    @Test
    @FullMatrixOnly
    void aJvmTakesThePrintedFlagsInSilence() {
        int ranks = Math.max(2, Runtime.getRuntime().availableProcessors());
        assertThat(Command.gda("flags", "-n", ranks).run().succeeded().lines())
                .contains("-XX:CICompilerCount=2", "-XX:CompileCommand=quiet");
        String script = "\"$0\" java $(\"$0\" flags -n $1 -J-XX:+UseG1GC) $2 ring";
        Command rank = Command.of("sh", "-ec", script, Command.GDA, ranks, Scenario.class);
        assertThat(rank.run().succeeded().lines()).containsExactly("0 of 1 got 0");
    }

    @Test
    @FullMatrixOnly
    void theJvmsMessagesStayOutOfWhatScriptsRead() {
        for (Command command : List.of(Command.gda("classpath"), Command.gda("flags", "-n", 64))) {
            String plain = command.run().succeeded().out();
            command.env("JAVA_TOOL_OPTIONS", "-Xlog:class+init=info -XX:CompileCommand=exclude,A::b");
            assertThat(command.run().succeeded().out()).isEqualTo(plain);
        }
    }

    @Test
    @FullMatrixOnly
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
        assertThat(result.out() + result.err()).contains("TRACE").doesNotContain(secret);
    }

    private static void assertEndsTheWait(Function<Object[], Command> launcher) {
        Object[] words = {"-n", 1, Command.GDA, "java", Scenario.class, "ring", ":", "-n", 1, "sleep", 170};
        Result result = launcher.apply(words).env("GDA_STARTUP", "1s").run();
        assertThat(result.err()).contains("GdaTimeoutException", "raise GDA_STARTUP");
        assertThat(result.status()).isNotZero();
    }

    /** By its own name, since Debian lets either MPI be plain mpiexec and mpirun. */
    private static Command mpiexec(Object... words) {
        Prerequisites.requireProgram("mpiexec.mpich", "mpich");
        return Command.of(
                Stream.concat(Stream.of("mpiexec.mpich"), Stream.of(words)).toArray());
    }

    private static Command mpirun(Object... words) {
        Prerequisites.requireProgram("mpirun.openmpi", "openmpi-bin");
        Stream<Object> options = Stream.of("mpirun.openmpi", "--oversubscribe", "--bind-to", "none");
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
