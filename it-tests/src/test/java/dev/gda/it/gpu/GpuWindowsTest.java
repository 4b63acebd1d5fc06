package dev.gda.it.gpu;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.GdaException;
import dev.gda.api.PeerFailedException;
import dev.gda.api.Settings;
import dev.gda.api.os.NativeLibrary;
import dev.gda.gin.ContextOptions;
import dev.gda.gin.Gin;
import dev.gda.gin.GinContext;
import dev.gda.gin.GpuContext;
import dev.gda.gin.GpuGin;
import dev.gda.gin.GpuWindow;
import dev.gda.gin.Window;
import dev.gda.gpu.Gpu;
import dev.gda.gpu.GpuBuffer;
import dev.gda.gpu.GpuProgram;
import dev.gda.gpu.GpuStream;
import dev.gda.gpu.KernelArgument;
import dev.gda.it.cli.Command;
import dev.gda.shmem.GpuShmem;
import dev.gda.shmem.Shmem;
import dev.gda.testing.Eventually;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Ucx;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Bad input, lifetimes and the host's side of GPU windows, on the stand-in driver. {@code gda gpu} has the data paths. */
class GpuWindowsTest extends WithGpu {
    private static final String SOURCE = """
            #include <gda/gin.h>
            #include <gda/shmem.h>
            extern "C" __global__ void misuse(gda::Gin gin, gda::Window w, gda::Window readOnly, int which) {
                switch (which) {
                    case 0: gin.block().put(1, w, 0, w, 0, 8); break;
                    case 1: gin.block().put(0, w, 60, w, 0, 8, 0); break;
                    case 2: gin.get(0, w, 0, w, ~0ull, 2); break;
                    case 3: gin.signal(0, 64); break;
                    case 4: gin.waitCounter(-2, 1); break;
                    case 5: gin.barrier(4); break;
                    case 6: gin.putValue(0, w, 0, 1, 9); break;
                    case 7: gin.waitSignal(0, 1, 65); break;
                    case 8: gin.signal(0, w, 4); break;
                    case 9: gin.putValue(0, readOnly, 0, 1); break;
                    case 10: gin.barrier(gda::Team{0, 1, 2}); break;
                    case 11: gin.putFromGrid(0, w, 0, w, 0, 65); break;
                    case 12: gda::Mlx5Queue::post(gin.queuePair(0), gda::Request::putValue(1, w.there(0, 0))); break;
                }
            }
            extern "C" __global__ void send(gda::Gin gin, gda::Window dest, gda::Window source, int peer) {
                gin.put(peer, dest, 0, source, 0, 8, 0);
            }
            extern "C" __global__ void await(gda::Gin gin) { gin.waitSignal(0, 1); }
            extern "C" __global__ void store(gda::Shmem shmem, long long* word) { shmem.putValue(word, 7, 0); }
            """;

    GpuWindowsTest() {
        super(SOURCE, false);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            0|rank 1, and the number of those is 1
            1|8 bytes at offset 60 of a window that has 64
            2|2 bytes at offset -1
            3|signal 64, and the number of those is 64
            4|counter -2
            5|barrier 4
            6|a value of 9 bytes, and those go from 1 to 8
            7|a comparison of 65 bits
            8|offset 4, which is not aligned
            9|read-only on rank 0
            10|the team of 2 ranks from 0
            11|65 bytes at offset 0
            12|compiled for mlx5 queues, but the one to rank 0 is proxy
            """)
    @FullMatrixOnly
    void aBadArgumentInAKernelWritesNothingAndSurfacesInJava(int which, String message) {
        Gin.launch(1, settings("shm").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow window = kernels.allocate(64);
            GpuWindow readOnly =
                    kernels.map(gin.register(Arena.ofAuto().allocate(8).asReadOnly()));
            GpuContext context = kernels.createContext();
            GpuStream stream = gpu.createStream();
            stream.launch(program.kernel("misuse"), 1, 40, context, window, readOnly, which);
            assertThatThrownBy(stream::synchronize).hasMessageContaining(message);
            assertThatThrownBy(() -> stream.launch(program.kernel("await"), 1, 1, context))
                    .hasMessageContaining(message);
            assertThat(wordsOf(window.buffer())).containsOnly(0);
            assertThat(context.readSignal(0)).isZero();
        });
    }

    @Test
    void aContextBehindTheProxyHasOnlyTheCountersThatItsRingCanName() {
        Gin.launch(2, settings("shm").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            assertThatThrownBy(() -> kernels.createContext(ContextOptions.DEFAULT.withCounters(65_536)))
                    .isInstanceOf(IllegalArgumentException.class)
                    .hasMessageContainingAll("65535", "65536");
            assertThat(kernels.createContext(ContextOptions.DEFAULT.withCounters(65_535))
                            .readSignal(0))
                    .isZero();
        });
    }

    @Test
    void aWindowOfAnotherGinIsRefused() {
        Gin.launch(1, settings("shm").build(), gin -> {
            try (Gin other = Gin.open(gin.group())) {
                GpuGin kernels = GpuGin.open(gin, gpu);
                GpuContext context = kernels.createContext();
                GpuWindow own = kernels.allocate(8);
                GpuWindow foreign = GpuGin.open(other, gpu).map(other.allocate(8));
                GpuStream stream = gpu.createStream();
                assertThatThrownBy(() -> stream.launch(program.kernel("send"), 1, 1, context, own, foreign, 0))
                        .isInstanceOf(IllegalArgumentException.class)
                        .hasMessageContainingAll("Argument 2 of kernel send", "another GpuGin");
                stream.launch(program.kernel("send"), 1, 1, context, own, own, 0);
                stream.synchronize();
                Eventually.await("the signal of the second launch alone", () -> context.readSignal(0) == 1);
            }
        });
    }

    @Test
    void aKernelOfAnotherVersionIsRefused() {
        Gin.launch(1, settings("shm").build(), gin -> {
            long[] words = GpuGin.open(gin, gpu).createContext().words();
            words[1]++;
            GpuStream stream = gpu.createStream();
            stream.launch(program.kernel("await"), 1, 1, (KernelArgument) () -> words);
            assertThatThrownBy(stream::synchronize).hasMessageContaining("version 3, and this library has 4");
        });
    }

    @ParameterizedTest
    @CsvSource({"shm,on", "sim-mlx5,on", "sim-mlx5,off"})
    void theHostMovesDataBetweenGpuAndHostWindows(String provider, String gpuDirect) {
        Gin.launch(2, settings(provider).set("sim.gpudirect", gpuDirect).build(), gin -> {
            int peer = 1 - gin.rank();
            GpuWindow gpuWindow = GpuGin.open(gin, gpu).allocate(64);
            Window onGpu = gpuWindow.window();
            Window host = gin.allocate(64);
            GinContext context = gin.createContext();
            host.segment().set(JAVA_LONG, 0, 10 + gin.rank());
            context.put(peer, onGpu, 0, host, 0, 8);
            context.putValue(peer, onGpu, 8, 0x0102030405L, 3);
            context.signal(peer, onGpu, 16, 5, GinContext.DEFAULT);
            context.barrier();
            context.put(peer, onGpu, 24, onGpu, 0, 8);
            context.put(peer, host, 8, onGpu, 0, 8);
            context.get(peer, onGpu, 32, onGpu, 0, 8);
            context.get(peer, onGpu, 40, host, 0, 8);
            context.get(peer, host, 16, onGpu, 0, 8);
            context.barrier();
            long own = 10 + gin.rank();
            assertThat(wordsOf(gpuWindow.buffer())).containsExactly(10 + peer, 0x030405, 5, own, own, 10 + peer, 0, 0);
            assertThat(host.segment().asSlice(0, 24).toArray(JAVA_LONG)).containsOnly(own);
            assertThatIllegalStateException().isThrownBy(onGpu::segment).withMessageContaining("CPU cannot read");
        });
    }

    @Test
    void closingAWindowWaitsForCommandsAndEndsItsUse() {
        Gin.launch(2, settings("shm").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            // Memory that neighbours cannot map, so the put takes the proxy and its signal must wait for that.
            MemorySegment inbox = Arena.ofAuto().allocate(8, 1 << 16);
            GpuWindow dest = kernels.map(gin.register(inbox));
            GpuWindow source = kernels.map(gin.allocate(8));
            source.window().segment().set(JAVA_LONG, 0, 42);
            GpuContext context = kernels.createContext();
            GpuStream stream = gpu.createStream();
            assertThat(dest.isMapped(1 - gin.rank())).isFalse();
            stream.launch(program.kernel("send"), 1, 1, context, dest, source, 1 - gin.rank());
            source.close();
            source.close();
            assertThat(inbox.get(JAVA_LONG, 0)).isEqualTo(42);
            assertThat(context.readSignal(0)).isEqualTo(1);
            dest.window().close();
            context.close();
            assertThatIllegalStateException().isThrownBy(source::words);
            assertThatIllegalStateException().isThrownBy(dest::words);
            assertThatIllegalStateException().isThrownBy(() -> stream.launch(program.kernel("await"), 1, 1, context));
        });
    }

    @Test
    void aRankThatClosesEndsItsOwnKernelsAndThoseThatWaitForIt() {
        Settings settings = settings("shm").set("deadlock", "200ms").build();
        assertThatThrownBy(() -> Gin.launch(2, settings, gin -> {
                    GpuContext context = GpuGin.open(gin, gpu).createContext();
                    GpuStream stream = gpu.createStream();
                    stream.launch(program.kernel("await"), 1, 1, context);
                    if (gin.rank() == 0) {
                        stream.synchronize();
                    }
                }))
                .isInstanceOf(PeerFailedException.class)
                .hasMessageContaining("all the others are waiting");
    }

    @Test
    @FullMatrixOnly
    void aKernelsWaitEndsWhenAProcessIsKilled() {
        Command command = Command.gda("run", "-n", 2, "--keep-going", "-cp", "", Killed.class);
        driver.environment().forEach(command::env);
        assertThat(command.run().out()).contains("ended by rank 1");
    }

    static final class Killed {
        public static void main(String[] args) {
            try (Gin gin = Gin.init();
                    Gpu gpu = Gpu.open(0)) {
                GpuProgram program = gpu.compile(SOURCE);
                GpuStream stream = gpu.createStream();
                stream.launch(
                        program.kernel("await"), 1, 1, GpuGin.open(gin, gpu).createContext());
                gin.group().barrier();
                if (gin.rank() == 1) {
                    Runtime.getRuntime().halt(9);
                }
                stream.synchronize();
            } catch (PeerFailedException e) {
                System.out.println("ended by rank " + e.rank());
            }
        }
    }

    @Test
    @FullMatrixOnly
    void aProviderWithoutGpuMemoryServesBothKindsOfWindow() {
        Ucx.require();
        Gin.launch(2, settings("ucx").set("devices", "lo").build(), gin -> {
            GpuGin kernels = GpuGin.open(gin, gpu);
            GpuWindow host = kernels.map(gin.allocate(8));
            GpuWindow onGpu = kernels.allocate(8);
            GpuContext context = kernels.createContext();
            GpuStream stream = gpu.createStream();
            host.window().segment().set(JAVA_LONG, 0, 42);
            gin.group().barrier();
            stream.launch(program.kernel("send"), 1, 1, context, host, host, 1 - gin.rank());
            stream.launch(program.kernel("await"), 1, 1, context);
            stream.synchronize();
            gin.group().barrier();
            stream.launch(program.kernel("send"), 1, 1, context, onGpu, host, 1 - gin.rank());
            stream.synchronize();
            Eventually.await("the second signal", () -> context.readSignal(0) == 2);
            assertThat(wordsOf(onGpu.buffer())).containsOnly(42);
        });
    }

    @Test
    void coarseGrainedMemoryIsRefused() {
        gpu.close();
        try (FakeGpu hip = FakeGpu.installAsHip();
                Gpu amd = Gpu.open(0);
                Arena arena = Arena.ofConfined()) {
            NativeLibrary library = NativeLibrary.load(hip.environment().get("GDA_GPU_DRIVER"), "");
            MemorySegment address = arena.allocate(JAVA_LONG);
            library.call("hipMalloc", address.address(), 8);
            GpuBuffer coarse = amd.adoptMemory(address.get(JAVA_LONG, 0), 8);
            Gin.launch(2, settings("shm").build(), gin -> {
                GpuGin kernels = GpuGin.open(gin, amd);
                assertThatThrownBy(() -> kernels.register(coarse)).hasMessageContaining("coarse-grained");
                assertThat(kernels.register(amd.allocate(8)).isMapped(1 - gin.rank()))
                        .isTrue();
            });
            library.call("hipFree", coarse.address());
        }
    }

    @Test
    void aCollectiveThatFailsOnOneRankFailsOnAll() {
        Gin.launch(
                2, settings("sim-mlx5").proxy(true).set("gpu.posting", "direct").build(), gin -> {
                    GpuGin kernels = GpuGin.open(gin, gpu);
                    assertThatThrownBy(() -> kernels.allocate(gin.rank() == 0 ? 8 : 1L << 50))
                            .hasMessageContaining("not that much free");
                    assertThatThrownBy(kernels::createContext).hasMessageContaining("with the proxy off");
                    assertThat(kernels.allocate(8L * gin.rank()).window().size(1))
                            .isEqualTo(8);
                });
    }

    @Test
    void symmetricBlocksAreZeroedReusedAndChecked() {
        Shmem.launch(2, settings("shm").build(), shmem -> {
            GpuShmem heap = GpuShmem.open(shmem, gpu, 1024);
            GpuBuffer first = heap.malloc(1000);
            long address = first.address();
            first.fill((byte) 1);
            assertThatThrownBy(() -> heap.malloc(1))
                    .isInstanceOf(GdaException.class)
                    .hasMessageContaining("no room");
            assertThatThrownBy(() -> heap.free(first.slice(0, 8))).isInstanceOf(IllegalArgumentException.class);
            heap.free(first);
            assertThatIllegalStateException().isThrownBy(first::address);
            assertThatThrownBy(() -> heap.malloc(8 + shmem.myPe())).isInstanceOf(GdaException.class);
            GpuBuffer second = heap.malloc(64);
            assertThat(second.address()).isEqualTo(address);
            assertThat(wordsOf(second)).containsOnly(0);
            GpuStream stream = gpu.createStream();
            stream.launch(program.kernel("store"), 1, 1, heap, gpu.allocate(8));
            assertThatThrownBy(stream::synchronize).hasMessageContaining("not symmetric");
        });
    }
}
