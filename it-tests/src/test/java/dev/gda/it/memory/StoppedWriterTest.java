package dev.gda.it.memory;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import dev.gda.api.Access;
import dev.gda.api.Device;
import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Post;
import dev.gda.api.QueuePair;
import dev.gda.api.Region;
import dev.gda.api.RemoteRegion;
import dev.gda.api.Settings;
import dev.gda.api.SharedMemory;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.Window;
import dev.gda.job.Job;
import dev.gda.job.Rendezvous;
import dev.gda.mux.Providers;
import dev.gda.shmem.Shmem;
import dev.gda.testing.ChildJvm;
import dev.gda.testing.Eventually;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Resources;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * A neighbour that is stopped in the middle of a write holds up no close that frees the memory. A close of memory that
 * lives on is refused, and changes nothing.
 */
class StoppedWriterTest {
    private static final long BYTES = 16 << 20;
    private static final int OWNER = 0;
    private static final int WRITER = 1;

    /** Takes the memory that is written on the owner, and one write on the writer. */
    private interface Role extends BiConsumer<MemorySegment, Runnable> {}

    enum Target {
        HEAP {
            @Override
            void use(Job job, Role role) {
                try (Shmem shmem = Shmem.init(job)) {
                    MemorySegment block = shmem.malloc(BYTES).fill((byte) job.rank());
                    shmem.barrierAll();
                    role.accept(block, () -> shmem.put(block, block, OWNER));
                }
            }
        },
        WINDOW {
            @Override
            void use(Job job, Role role) {
                try (Gin gin = Gin.open(job.world())) {
                    Window window = gin.allocate(BYTES);
                    window.segment().fill((byte) job.rank());
                    GinContext context = gin.createContext();
                    context.barrier();
                    role.accept(window.segment(), () -> {
                        context.put(OWNER, window, 0, window, 0, BYTES);
                        context.quiet();
                    });
                }
            }
        },
        ALLOCATED_REGION {
            @Override
            void use(Job job, Role role) {
                try (Device device = Providers.load().open(job.settings())) {
                    write(job, device, device.allocate(BYTES), role);
                }
            }
        },
        SHARED_MEMORY {
            @Override
            void use(Job job, Role role) {
                try (Device device = Providers.load().open(job.settings());
                        SharedMemory memory = SharedMemory.allocate(BYTES)) {
                    write(job, device, device.register(memory, 0, BYTES, Access.ALL), role);
                }
            }
        };

        abstract void use(Job job, Role role);

        private static void write(Job job, Device device, Region own, Role role) {
            own.segment().fill((byte) job.rank());
            QueuePair queue = device.createQueuePair();
            queue.connect(job.world().allGather(queue.endpoint()).get(1 - job.rank()));
            RemoteRegion owners =
                    device.importRegion(job.world().allGather(own.descriptor()).get(OWNER));
            role.accept(own.segment(), () -> {
                queue.put(own.address(), own.key(), owners.address(), owners.key(), BYTES, Post.DEFAULT);
                queue.quiet();
            });
        }
    }

    @FullMatrixOnly
    @ParameterizedTest
    @EnumSource
    void leavesNothingBehind(Target target) {
        Shmem.launch(1, _ -> {}); // the JDK keeps some of what a first job opens
        Resources before = Resources.settled();
        try {
            withWriter(target, (job, writer) -> target.use(job, (memory, _) -> stopInAWrite(writer, memory)));
        } catch (GdaException silence) {
            assertThat(silence).isInstanceOf(PeerFailedException.class);
        }
        before.assertRestored();
    }

    @Test
    void noWriteLandsAfterAClose() {
        withWriter(Target.SHARED_MEMORY, (job, writer) -> {
            try (Device device =
                            Providers.load().open(settings(Settings.builder().set("liveness", "300ms")));
                    SharedMemory memory = SharedMemory.allocate(BYTES)) {
                Region region = device.register(memory, 0, BYTES, Access.ALL);
                Target.write(job, device, region, (bytes, _) -> stopInAWrite(writer, bytes));
                assertThatThrownBy(region::close).hasMessageContaining("in the middle of a write");
                assertThatThrownBy(device::close).hasMessageContaining("in the middle of a write");
                device.allocate(8).close();
                writer.signal("CONT");
                for (int put = 0; put < 2; put++) {
                    awaitWrite(region.segment());
                }
                region.close();
                memory.segment().fill((byte) OWNER);
                assertThat(writer.awaitExit()).isNotZero();
                assertThat(writer.output()).contains("deregistered");
                assertThat(DevicePair.count(memory.segment(), (byte) WRITER)).isZero();
            }
        });
    }

    private static void withWriter(Target target, BiConsumer<Job, ChildJvm> owner) {
        try (Rendezvous rendezvous = Rendezvous.open(2, Settings.defaults());
                ChildJvm writer = ChildJvm.start(
                        List.of(), rendezvous.environment(WRITER), StoppedWriterTest.class.getName(), target.name())) {
            Settings.Builder settings = Settings.builder().environment(rendezvous.environment(OWNER));
            Job job = Job.join(settings(
                    settings.set("liveness", target == Target.HEAP || target == Target.WINDOW ? "1s" : "30s")));
            try {
                owner.accept(job, writer);
            } finally {
                writer.kill();
                var _ = catchThrowable(job::close); // its peer has died
            }
        }
    }

    /** A stop may fall between two writes. One within a write leaves the two ends of the memory different. */
    private static void stopInAWrite(ChildJvm writer, MemorySegment memory) {
        writer.expect("writing");
        Eventually.await("a stop during a write", () -> {
            writer.signal("CONT");
            awaitWrite(memory);
            writer.signal("STOP");
            Eventually.await("the stop", () -> isStopped(writer.pid()));
            return memory.get(JAVA_BYTE, BYTES / 8) != memory.get(JAVA_BYTE, BYTES - BYTES / 8);
        });
    }

    private static boolean isStopped(long process) {
        try (Stream<Path> threads = Files.list(Path.of("/proc/" + process + "/task"))) {
            for (Path thread : threads.toList()) {
                if (!Files.readString(thread.resolve("stat")).contains(") T ")) {
                    return false;
                }
            }
            return true;
        } catch (IOException threadEnded) {
            return false;
        }
    }

    private static void awaitWrite(MemorySegment memory) {
        memory.set(JAVA_BYTE, 0, (byte) OWNER);
        Eventually.await("a write", () -> memory.get(JAVA_BYTE, 0) != OWNER);
    }

    public static void main(String[] arguments) {
        Target.valueOf(arguments[0]).use(Job.join(settings(Settings.builder())), (memory, write) -> {
            System.out.println("writing");
            for (int put = 0; ; put++) {
                // So that the owner can see how far a write has come.
                memory.set(JAVA_BYTE, BYTES / 8, (byte) put);
                memory.set(JAVA_BYTE, BYTES - BYTES / 8, (byte) put);
                write.run();
            }
        });
    }

    /** Only a queue pair announces its writes, and without the proxy ranks store into each other's memory directly. */
    private static Settings settings(Settings.Builder builder) {
        return builder.provider("shm").set("proxy", "true").build();
    }
}
