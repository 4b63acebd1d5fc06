package dev.gda.job.launch;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.Settings;
import dev.gda.job.Job;
import dev.gda.link.Addresses;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class LaunchersTest {
    private static final String SECRET = "correct-horse-battery-staple";
    private static final String BATCH = "SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NPROCS=8 SLURM_NTASKS=8 ";
    private static final String STEP = "SLURM_JOB_ID=7 SLURM_STEP_ID=2 SLURM_PROCID=5 SLURM_NPROCS=8 "
            + "SLURM_STEP_NUM_TASKS=6 SLURM_STEP_NODELIST=127.0.0.[3-4] SLURM_STEP_NUM_NODES=2 ";
    private static final String TORCH = "RANK=1 WORLD_SIZE=4 MASTER_ADDR=127.0.0.2 MASTER_PORT=29500 ";
    private static final String MPI = "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 ";
    private static final String PMIX = "PMIX_RANK=2 PMIX_NAMESPACE=1234 ";
    private static final String PLACE = "GDA_RENDEZVOUS=127.0.0.9:99 ";

    private Path file;

    @BeforeEach
    void writeSecret(@TempDir Path folder) throws IOException {
        file = Files.writeString(folder.resolve("secret"), SECRET + "\n");
    }

    @ParameterizedTest
    @CsvSource({
        TORCH + ", 1 of 4 at 127.0.0.2:29601",
        TORCH + "GDA_PORT=1234, 1 of 4 at 127.0.0.2:1234",
        TORCH + "MASTER_PORT=65535, 1 of 4 at 127.0.0.2:65434",
        TORCH + "LOCAL_WORLD_SIZE=4, 1 of 4 at 127.0.0.1:29601",
        TORCH + "MASTER_ADDR=::1, 1 of 4 at [0:0:0:0:0:0:0:1]:29601",
        TORCH + PLACE + ", 1 of 4 at 127.0.0.9:99",
        STEP + ", 5 of 6 at 127.0.0.3:20681",
        STEP + "SLURM_STEP_ID=3, 5 of 6 at 127.0.0.3:20682",
        STEP + "SLURM_STEP_NUM_NODES=1, 5 of 6 at 127.0.0.1:20681",
        STEP + "PMI_RANK=5 PMI_SIZE=6, 5 of 6 at 127.0.0.3:20681",
        STEP + "WORLD_SIZE=6 MASTER_ADDR=127.0.0.2, 5 of 6 at 127.0.0.3:20681",
        STEP + "RANK=0 WORLD_SIZE=1, 5 of 6 at 127.0.0.3:20681",
        STEP + PLACE + "PMIX_RANK=5 PMIX_NAMESPACE=slurm.pmix.7.2, 5 of 6 at 127.0.0.9:99",
        STEP + PLACE + "PMI_RANK=1 PMI_SIZE=2, 1 of 2 at 127.0.0.9:99",
        STEP + PMIX + PLACE + "PMI_FD=999999 PMI_RANK=1 PMI_SIZE=2, 1 of 2 at 127.0.0.9:99",
        TORCH + "GDA_RENDEZVOUS=[::1]:99, 1 of 4 at [0:0:0:0:0:0:0:1]:99",
        STEP + MPI + PMIX + PLACE + ", 2 of 3 at 127.0.0.9:99",
        STEP + MPI + PMIX + TORCH + ", 1 of 4 at 127.0.0.2:29601",
        STEP + MPI + PMIX + TORCH + PLACE + "GDA_RANK=7 GDA_SIZE=9, 7 of 9 at 127.0.0.9:99"
    })
    void theInnermostLauncherGivesRankSizeAndPlace(String variables, String expected) {
        Launch launch = detect(variables);
        assertThat(launch.rank() + " of " + launch.size() + " at "
                        + Addresses.format(launch.rendezvous().getFirst()))
                .isEqualTo(expected);
        assertThat(launch.hosting()).isNull();
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "",
                "RANK=3",
                BATCH,
                BATCH + "SLURM_STEP_ID=4294967290 SLURM_STEP_NUM_TASKS=8",
                STEP + "SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1",
                STEP + "RANK=0 WORLD_SIZE=1 TORCHELASTIC_RUN_ID=none",
                STEP + PMIX + "OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1",
                STEP + TORCH + MPI + "GDA_SIZE=1"
            })
    void oneTaskRunsAlone(String variables) {
        assertThat(detect(variables + " GDA_SECRET_FILE=")).isNull();
    }

    @ParameterizedTest
    @CsvSource({
        TORCH + "GDA_SECRET_FILE=, share no secret. Set GDA_SECRET_FILE",
        STEP + "GDA_SECRET_FILE=, make this rank 5 of 6",
        STEP + "GDA_SECRET_FILE=/no/such/file, NoSuchFileException",
        STEP + "GDA_SECRET_FILE=/dev/zero, too many for a secret",
        STEP + "SLURM_STEP_NODELIST=, Set GDA_RENDEZVOUS",
        STEP + "SLURM_STEP_NODELIST=n[, not a list of hosts",
        STEP + "PMI_RANK=1 PMI_SIZE=2, PMI_RANK and PMI_SIZE make this rank 1 of 2",
        "SLURM_PROCID=3 SLURM_NTASKS=4, Set GDA_RENDEZVOUS",
        "FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2, Set GDA_RENDEZVOUS",
        MPI + ", Set GDA_RENDEZVOUS",
        MPI + PMIX + "GDA_PMIX_LIBRARY=libabsent.so, Install it (Debian: libpmix2)",
        MPI + PMIX + "RANK=0 WORLD_SIZE=1 GDA_PMIX_LIBRARY=libc.so.6, no function PMIx_Init",
        TORCH + "MASTER_ADDR=, Set GDA_RENDEZVOUS",
        TORCH + "RANK=, RANK is not set",
        TORCH + "RANK=4, give rank 4 of 4",
        TORCH + "RANK=-1, RANK is '-1'",
        TORCH + "MASTER_PORT=70000, up to 65535",
        "PMI_SIZE=2, only one is set",
        "PMI_RANK=1, only one is set",
        "PMI_PORT=localhost:1, only one is set",
        "PMI_ID=1, neither PMI_FD nor PMI_PORT",
        "MPI_LOCALNRANKS=2, neither PMI_FD nor PMI_PORT",
        "PMI_FD=999999 PMI_RANK=1 PMI_SIZE=2, PMI_FD 999999: Bad file descriptor",
        "GDA_RANK=1, go together",
        "GDA_RANK=1 GDA_SIZE=2, Set GDA_RENDEZVOUS"
    })
    void severalTasksThatCannotBeJoinedAreRefused(String variables, String message) {
        assertThatThrownBy(() -> Job.join(settings(variables)))
                .isInstanceOf(GdaException.class)
                .hasMessageContaining(message);
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            value = {
                "node1 | node1",
                "a,b | a",
                "n[01-04] | n01",
                "n[007,9-12],m[1-2] | n007",
                "r[1-2]-n[08-16].ib | r1-n08.ib",
                "gpu-a_1,n[1-2] | gpu-a_1"
            })
    void readsCompressedHostLists(String list, String first) {
        assertThat(Slurm.firstHost(list)).isEqualTo(first);
    }

    @Test
    void launchesThatShareAFileGetSecretsOfTheirOwn() {
        String secret = detect(STEP).secret().reveal();
        assertThat(detect(STEP + "SLURM_PROCID=0").secret().reveal()).isEqualTo(secret);
        assertThat(detect(STEP + "SLURM_STEP_ID=3").secret().reveal()).isNotEqualTo(secret);
        assertThat(detect(TORCH + "TORCHELASTIC_RUN_ID=a").secret().reveal())
                .isNotEqualTo(detect(TORCH + "TORCHELASTIC_RUN_ID=b").secret().reveal());
    }

    @Test
    void noMessageShowsTheSecret() throws IOException {
        assertThat(detect(TORCH).toString()).doesNotContain(SECRET);
        assertThatThrownBy(() -> detect(TORCH + "GDA_SECRET_FILE=" + SECRET))
                .hasMessageNotContaining(SECRET)
                .hasNoCause();
        Files.writeString(file, "hunter2");
        assertThatThrownBy(() -> detect(TORCH))
                .hasMessageContaining("has 7 characters")
                .hasMessageNotContaining("hunter2");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "RANK=# WORLD_SIZE=3 MASTER_ADDR=localhost GDA_PORT=@",
                STEP + "SLURM_PROCID=# SLURM_STEP_NUM_TASKS=3 GDA_PORT=@",
                "GDA_RANK=# GDA_SIZE=3 GDA_RENDEZVOUS=127.0.0.1:@"
            })
    void rankZeroHostsTheRendezvousAgainAndAgain(String template) throws IOException {
        int port;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        List<CompletableFuture<String>> ranks = IntStream.of(2, 1, 0)
                .mapToObj(rank -> settings(template.replace("#", "" + rank).replace("@", "" + port)))
                .map(settings -> CompletableFuture.supplyAsync(
                        () -> gather(settings) + gather(settings), task -> new Thread(task).start()))
                .toList();
        assertThat(ranks.stream().map(CompletableFuture::join)).containsOnly("[0, 1, 2][0, 1, 2]");
    }

    @Test
    void aPortInUseAndAnAddressWithoutBracketsNameTheSetting() throws IOException {
        try (ServerSocket taken = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            String place = "127.0.0.1:" + taken.getLocalPort();
            assertThatThrownBy(() -> Job.join(settings("GDA_RANK=0 GDA_SIZE=2 GDA_RENDEZVOUS=" + place)))
                    .hasMessageContainingAll(place, "in use", "GDA_RENDEZVOUS", "GDA_PORT");
        }
        assertThatThrownBy(() -> detect(TORCH + "GDA_RENDEZVOUS=fd00::1"))
                .hasMessageContainingAll("'fd00::1'", "GDA_RENDEZVOUS", "[fd00::1]:");
    }

    private static String gather(Settings settings) {
        try (Job job = Job.join(settings)) {
            return job.world().allGather(new byte[] {(byte) job.rank()}).stream()
                    .map(bytes -> bytes[0])
                    .toList()
                    .toString();
        }
    }

    private Launch detect(String variables) {
        return Launchers.detect(settings(variables));
    }

    /** A later assignment replaces an earlier one. */
    private Settings settings(String assignments) {
        Map<String, String> variables = new HashMap<>(Map.of("GDA_SECRET_FILE", file.toString()));
        for (String assignment : assignments.split(" ")) {
            if (!assignment.isEmpty()) {
                variables.put(assignment.split("=", 2)[0], assignment.split("=", 2)[1]);
            }
        }
        return Settings.builder().environment(variables).build();
    }
}
