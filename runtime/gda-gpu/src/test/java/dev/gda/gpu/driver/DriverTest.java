package dev.gda.gpu.driver;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.failure.ResourceStack;
import dev.gda.api.os.Libc;
import dev.gda.api.spi.ProviderUnavailableException;
import dev.gda.gpu.Gpu;
import dev.gda.testing.CCompiler;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DriverTest {
    @TempDir
    Path folder;

    @AfterEach
    void forgetTheLibrary() {
        System.clearProperty("gda.gpu.driver");
    }

    @Test
    void withoutADriverTheMessageSaysSo() {
        System.setProperty("gda.gpu.driver", "libabsent.so");
        assertThat(Gpu.count()).isZero();
        assertThatThrownBy(() -> Gpu.open(0))
                .isInstanceOf(ProviderUnavailableException.class)
                .hasMessageContaining("no GPU driver: tried libabsent.so")
                .hasMessage(Gpu.obstacle());
        System.setProperty("gda.gpu.driver", "libm.so.6");
        assertThat(Gpu.obstacle()).contains("neither CUDA's driver nor HIP's");
    }

    @Test
    void aDriverWithoutAGpuSaysSo() {
        String source =
                "int cuInit() { return 100; } int cuGetErrorString(int code, char **text) { *text = \"no device\"; return 0; }";
        System.setProperty(
                "gda.gpu.driver",
                CCompiler.sharedLibrary(folder.resolve("empty.so"), source).toString());
        assertThat(Gpu.obstacle()).contains("no usable GPU", "cuInit failed: no device (error 100)");
    }

    @Test
    @FullMatrixOnly
    void namesAndNumbersAreThoseOfCudaH() throws Exception {
        Prerequisites.requireProgram("nvcc", "nvidia-cuda-toolkit");
        Stream<String> numbers = Arrays.stream(Constant.values()).map(each -> assertion(each.cudaName, each.cuda));
        Stream<String> names = Arrays.stream(DriverCall.values())
                .filter(call -> !call.cuda.isEmpty())
                .map(call -> "static_assert(sizeof(&" + call.cuda + "));");
        Path source = Files.writeString(
                folder.resolve("names.cpp"),
                "#include <cuda.h>\n" + Stream.concat(numbers, names).collect(Collectors.joining("\n")));
        CCompiler.run(List.of(
                "nvcc",
                "-std=c++17",
                "-c",
                source.toString(),
                "-o",
                folder.resolve("names.o").toString()));
    }

    @Test
    void namesAndNumbersAreThoseOfHipsHeader() throws Exception {
        CCompiler.requireHeader("hip/hip_runtime_api.h", "libamdhip64-dev", "-D__HIP_PLATFORM_AMD__");
        // Without HIP's headers in that ROCm, the compiler goes on to the system's.
        String rocm = System.getenv("GDA_TEST_ROCM");
        Stream<String> numbers = Arrays.stream(Constant.values()).map(each -> assertion(each.hipName, each.hip));
        Stream<String> names = Arrays.stream(DriverCall.values())
                .filter(call -> !call.hip.isEmpty() && call != DriverCall.SET_POINTER_ATTRIBUTE)
                .filter(call -> rocm != null || !call.hip.matches("hsa_amd_(vmem|portable).*"))
                .map(call -> "using ::" + call.hip + ";");
        Path source = Files.writeString(
                folder.resolve("names.cpp"),
                "#include <hip/hip_runtime_api.h>\n#include <hsa/hsa_ext_amd.h>\nnamespace used {\n"
                        + Stream.concat(numbers, names).collect(Collectors.joining("\n")) + "}");
        String include = "-I" + (rocm == null ? folder : Path.of(rocm, "include"));
        CCompiler.run(
                List.of("g++", "-std=c++17", "-D__HIP_PLATFORM_AMD__", include, "-fsyntax-only", source.toString()));
    }

    /** The system's headers are of ROCm 5, which lacks some calls. */
    @Test
    void aCurrentRocmHasEveryFunctionAndTheSameNumbers() throws Exception {
        Path rocm = FakeGpu.realRocm();
        String exported = CCompiler.run(
                List.of("nm", "-D", "--defined-only", rocm + "/lib/libamdhip64.so", rocm + "/lib/libhsa-runtime64.so"));
        for (DriverCall call : DriverCall.values()) {
            assertThat(call.hip.isEmpty() || exported.contains(" " + call.hip + "@"))
                    .as(call.hip)
                    .isTrue();
        }
        String numbers = Arrays.stream(Constant.values())
                .filter(each -> each.hipName.toLowerCase(Locale.ROOT).contains("hsa_"))
                .map(each -> assertion(each.hipName, each.hip))
                .collect(Collectors.joining("\n"));
        Path source = Files.writeString(folder.resolve("rocr.cpp"), """
                #include <hsa/hsa_ext_amd.h>
                hsa_status_t (*exports)(const void*, size_t, int*, uint64_t*) = hsa_amd_portable_export_dmabuf;
                hsa_status_t (*shares)(int*, hsa_amd_vmem_alloc_handle_t, uint64_t) = hsa_amd_vmem_export_shareable_handle;
                hsa_status_t (*retains)(hsa_amd_vmem_alloc_handle_t*, void*) = hsa_amd_vmem_retain_alloc_handle;
                """ + numbers);
        CCompiler.run(List.of("g++", "-std=c++17", "-I" + rocm + "/include", "-fsyntax-only", source.toString()));
    }

    @Test
    void theCompilerIsTheNewestWhoseCodeTheDriverLoads() {
        List<String> compilers = Stream.of(13, 12)
                .map(major -> CCompiler.sharedLibrary(
                                folder.resolve("nvrtc" + major + ".so"),
                                "int nvrtcVersion(int *major, int *minor) { *major = " + major
                                        + "; return *minor = 0; }")
                        .toString())
                .toList();
        try (FakeGpu driver = FakeGpu.install()) {
            assertThat(RuntimeCompiler.firstThatFits(Driver.get(), "nvrtc", compilers)
                            .majorVersion())
                    .isEqualTo(13);
            driver.with(FakeGpu.Trait.OLD_DRIVER);
            assertThat(RuntimeCompiler.firstThatFits(Driver.get(), "nvrtc", compilers)
                            .majorVersion())
                    .isEqualTo(12);
            try (Gpu gpu = Gpu.open(0)) {
                assertThatThrownBy(() -> gpu.compile(""))
                        .isInstanceOf(ProviderUnavailableException.class)
                        .hasMessageContainingAll("is of CUDA 13", "only up to CUDA 12");
            }
        }
    }

    @Test
    void aRocmWithoutUncachedMemoryGivesFineGrained() {
        try (FakeGpu _ = FakeGpu.installAsHip().with(FakeGpu.Trait.OLD_DRIVER);
                Gpu gpu = Gpu.open(0)) {
            SharedContext context = SharedContext.primary(0);
            assertThat(context.isCoarseGrained(gpu.allocateUncached(8).address()))
                    .isFalse();
            context.release();
        }
    }

    @ParameterizedTest
    @CsvSource({"cuMem,1,false", "cuMem,8,false", "hipMem,1,false", "hipMem,1,true"})
    void virtualMemoryIsSharedByItsKindOfHandle(String prefix, int handleType, boolean oldDriver) {
        long granule = 2 << 20;
        try (FakeGpu driver = prefix.equals("cuMem") ? FakeGpu.install() : FakeGpu.installAsHip();
                Arena arena = Arena.ofConfined()) {
            if (oldDriver) {
                driver.with(FakeGpu.Trait.OLD_DRIVER);
            }
            SharedContext context = SharedContext.primary(0);
            long properties = arena.allocateFrom(JAVA_INT, 1, handleType, 1, 0).address();
            long handle = Driver.resultOr(
                    0, out -> (int) context.driver.library.call(prefix + "Create", out, granule, properties, 0));
            long start = context.result(DriverCall.VIRTUAL_RESERVE, granule, 0, 0, 0);
            context.call(DriverCall.VIRTUAL_MAP, start, granule, 0, handle, 0);
            context.call(
                    DriverCall.VIRTUAL_ALLOW,
                    start,
                    granule,
                    arena.allocateFrom(JAVA_INT, 1, 0, 3).address(),
                    1);
            long before = driver.openThings();
            GpuExport export = context.export(start + 8, 8);
            GpuHandles handles = new GpuExport(export.describe()).handles;
            try (ResourceStack undo = new ResourceStack()) {
                long mapped = VirtualMemory.map(context, handles.parts(), undo) + handles.offset();
                Libc.memoryAt(mapped, 8).set(JAVA_INT, 0, 7);
                assertThat(mapped).isNotEqualTo(start + 8);
                assertThat(Libc.memoryAt(start + 8, 8).get(JAVA_INT, 0)).isEqualTo(7);
            }
            export.close();
            assertThat(driver.openThings()).isEqualTo(before);
            context.call(DriverCall.VIRTUAL_UNMAP, start, granule);
            context.call(DriverCall.VIRTUAL_FREE, start, granule);
            context.call(DriverCall.VIRTUAL_RELEASE, handle);
            context.release();
        }
    }

    @Test
    void rangesThatSharePagesArePinnedOnceAndUntilTheLastGoes() {
        try (FakeGpu driver = FakeGpu.install();
                Arena arena = Arena.ofConfined()) {
            SharedContext context = SharedContext.primary(0);
            long before = driver.openThings();
            MemorySegment memory = arena.allocate(1 << 18, 1 << 16);
            Attachment middle = context.pin(memory.address() + (1 << 16) + 8, 8, false);
            Attachment whole = context.pin(memory.address(), memory.byteSize(), false);
            assertThat(middle.address()).isEqualTo(whole.address() + (1 << 16) + 8);
            assertThat(driver.openThings()).isEqualTo(before + 3);
            whole.close();
            assertThat(driver.openThings()).isEqualTo(before + 1);
            middle.close();
            context.release();
            assertThat(driver.openThings()).isZero();
        }
    }

    private static String assertion(String name, int value) {
        return "static_assert((" + name + ") == " + value + ");";
    }
}
