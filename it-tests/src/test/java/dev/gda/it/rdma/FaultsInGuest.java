package dev.gda.it.rdma;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.PostFailedException;
import dev.gda.api.Settings;
import dev.gda.api.Status;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.mux.Providers;
import dev.gda.shmem.Compare;
import dev.gda.shmem.Context;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.ExhaustiveOnly;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.junit.jupiter.api.Test;

/** What a job over verbs does when the machine lets it down.  */
class FaultsInGuest {
    private static final int RLIMIT_MEMLOCK = 8;
    private static final int CAPABILITY_VERSION_3 = 0x20080522;

    private final Settings.Builder settings =
            Guest.settings().set("timeout", "1m").set("rdma.ack.timeout", "16");

    /** The contract kills a peer too, and each further JVM is slow here. */
    @ExhaustiveOnly
    @Test
    void aKilledPeerEndsTransfersAndWaits() {
        try (Rendezvous rendezvous = Rendezvous.open(2, settings.build());
                ChildJvm victim = ChildJvm.start(List.of(), rendezvous.environment(1), Victim.class.getName());
                Shmem shmem = Shmem.init(rendezvous.uniqueId().settings(0, settings.build()))) {
            MemorySegment word = shmem.malloc(Long.BYTES);
            var waiter = CompletableFuture.runAsync(
                    () -> shmem.waitUntilLong(word, 0, Compare.EQ, 1), Thread.ofPlatform()::start);
            assertThat(shmem.atomicFetchAddLong(word, 0, 1, 1)).isZero();

            victim.kill();

            assertThat(catchThrowableOfType(PeerFailedException.class, () -> shmem.getLong(word, 0, 1))
                            .rank())
                    .isEqualTo(1);
            assertThatThrownBy(waiter::join).hasCauseInstanceOf(PeerFailedException.class);
        }
    }

    /** Joins, and then waits for ever. */
    static final class Victim {
        public static void main(String[] arguments) {
            Shmem shmem = Shmem.init(Guest.settings().set("devices", "rxe2").build());
            shmem.waitUntilLong(shmem.malloc(Long.BYTES), 0, Compare.EQ, -1);
        }
    }

    @Test
    void aCutLinkFailsTheSenderAndThenTheRankThatWaitsForIt() {
        var failures = new AtomicReferenceArray<GdaException>(2);
        Job.launch(
                2,
                Guest.twoHosts(1, settings),
                job -> failures.set(job.rank(), failureOf(job, shmem -> {
                    MemorySegment word = shmem.malloc(Long.BYTES);
                    if (shmem.myPe() == 1) {
                        shmem.waitUntilLong(word, 0, Compare.EQ, 1);
                        return;
                    }
                    assertThat(shmem.getLong(word, 0, 1)).isZero();
                    try (Guest.Fault _ = Guest.cutLink(2)) {
                        shmem.putLong(word, 0, 1, 1);
                        shmem.quiet();
                    }
                })));

        assertThat(failures.get(0))
                .isInstanceOfSatisfying(
                        PostFailedException.class, e -> assertThat(e.status()).isEqualTo(Status.RETRIES_EXCEEDED))
                .hasMessageContaining("rank 1");
        assertThat(failures.get(1)).isInstanceOf(PeerFailedException.class).hasMessageContaining("RETRIES_EXCEEDED");
    }

    @Test
    void aCutLinkEndsAWaitForTheAnswerToAPutThatNobodyPolls() {
        assertThatThrownBy(() -> Job.launch(
                        2,
                        Guest.twoHosts(1, settings),
                        job -> Shmem.run(job, shmem -> {
                            MemorySegment word = shmem.malloc(Long.BYTES);
                            if (shmem.myPe() == 1) {
                                shmem.waitUntilLong(word, 0, Compare.EQ, 1);
                                return;
                            }
                            Context own = shmem.createContext();
                            assertThat(own.getLong(word, 0, 1)).isZero();
                            try (Guest.Fault _ = Guest.cutLink(2)) {
                                own.putLong(word, 0, 1, 1);
                                shmem.waitUntilLong(word, 0, Compare.EQ, 1);
                            }
                        })))
                .isInstanceOf(GdaException.class)
                .hasMessageContainingAll("PUT to rank 1", "RETRIES_EXCEEDED");
    }

    @Test
    void railsThatDoNotMeetGiveAnError() {
        Settings[] both = {settings.build(), settings.set("devices", "rxe3").build()};
        assertThatThrownBy(() -> Job.launch(2, rank -> both[rank], job -> Shmem.run(job, Shmem::barrierAll)))
                .isInstanceOf(GdaException.class)
                .hasMessageFindingMatch("RETRIES_EXCEEDED|Cannot connect");
    }

    @Test
    void aPortThatIsDownIsNamedOnEveryRankAndLeftOutOfTheChoice() {
        try (Guest.Fault _ = Guest.takeDown(2)) {
            Job.launch(
                    2,
                    rank -> Guest.settings().set("devices", "rxe" + 2 * rank).build(),
                    job -> assertThat(failureOf(job, _ -> {}))
                            .isInstanceOf(ProviderUnavailableException.class)
                            .hasMessageContainingAll("rank 1", "rxe2 is down", "rdma link"));

            Settings any = Settings.builder().provider("verbs").build();
            assertThat(Providers.load().candidates(any).getFirst().devices(any))
                    .containsExactly("rxe0", "rxe1", "rxe3");
        }
        try (Device mended =
                Providers.load().open(settings.set("devices", "rxe2").build())) {
            assertThat(mended.name()).isEqualTo("rxe2");
        }
    }

    @Test
    void aLowLockedMemoryLimitOnOneRankFailsMallocOnAllWithTheNumbersAndTheCure() {
        long limit = 12 << 20;
        limitLockedMemory(limit);
        try {
            Job.launch(
                    2,
                    settings.heap(64 << 20).build(),
                    job -> Shmem.run(unprivilegedOnRank1(job), shmem -> {
                        assertThatThrownBy(() -> shmem.malloc(16 << 20))
                                .isInstanceOf(GdaException.class)
                                .hasMessageContainingAll("may lock " + limit + " bytes", "ulimit -l");

                        MemorySegment word = shmem.malloc(Long.BYTES);
                        shmem.putLong(word, 0, 7, 1 - shmem.myPe());
                        shmem.waitUntilLong(word, 0, Compare.EQ, 7);
                    }));
        } finally {
            limitLockedMemory(-1);
        }
    }

    private static GdaException failureOf(Job job, Shmem.Task task) {
        return catchThrowableOfType(GdaException.class, () -> Shmem.run(job, task));
    }

    private static void limitLockedMemory(long bytes) {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment softAndHard = arena.allocateFrom(JAVA_LONG, bytes, -1);
            assertThat(Libc.call("setrlimit", RLIMIT_MEMLOCK, softAndHard.address()))
                    .isZero();
        }
    }

    /** The guest runs as root, whom the limit does not bind. Capabilities belong to a thread. */
    private static Job unprivilegedOnRank1(Job job) {
        if (job.rank() != 1) {
            return job;
        }
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment header = arena.allocateFrom(JAVA_INT, CAPABILITY_VERSION_3, 0);
            MemorySegment none = arena.allocate(JAVA_INT, 6);
            assertThat(Libc.call("capset", header.address(), none.address())).isZero();
        }
        return job;
    }
}
