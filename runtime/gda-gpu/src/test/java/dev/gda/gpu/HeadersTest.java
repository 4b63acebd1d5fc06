package dev.gda.gpu;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.gda.gpu.layout.Headers;
import dev.gda.proxy.layout.RingLayout;
import dev.gda.testing.CCompiler;
import dev.gda.testing.FakeGpu;
import dev.gda.testing.FullMatrixOnly;
import dev.gda.testing.Prerequisites;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.StructLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class HeadersTest {
    @TempDir
    Path folder;

    @Test
    @FullMatrixOnly
    void compileWithNvcc() {
        Prerequisites.requireProgram("nvcc", "nvidia-cuda-toolkit");
        Path cubin = folder.resolve("every_call.cubin");
        CCompiler.run(List.of(
                "nvcc",
                "-std=c++17",
                "-arch=sm_90",
                "-Werror=all-warnings",
                "-cubin",
                "--Ofast-compile=max",
                "-I" + OnCpu.FOLDER,
                OnCpu.extract("every_call.cu"),
                "-o",
                cubin.toString()));
        assertThat(cubin).isNotEmptyFile();
    }

    @Test
    @FullMatrixOnly
    void compileWithHipRtcForMi300() throws Exception {
        try (FakeGpu _ = FakeGpu.installAsHip().withRealCompiler();
                Gpu gpu = Gpu.open(0)) {
            assertThat(gpu.compile(Files.readString(Path.of(OnCpu.extract("every_call.cu"))))
                            .kernel("everyCall"))
                    .isNotNull();
            assertThatIllegalArgumentException()
                    .isThrownBy(() -> gpu.compile("#if __gfx942__\n#error the real compiler\n#endif\n"))
                    .withMessageContaining("the real compiler");
        }
    }

    /** Wavefronts of 64 lanes, and of 32. */
    @ParameterizedTest
    @ValueSource(strings = {"gfx90a", "gfx1030 -fsyntax-only"})
    @FullMatrixOnly
    void compileWithHipcc(String target) {
        Prerequisites.requireProgram("hipcc", "hipcc");
        String command =
                "HIP_PLATFORM=amd hipcc -std=c++17 -O1 -Wall -Werror -Wno-unused-command-line-argument -c -x hip"
                        + " --offload-arch=" + target + " -I\"$1\" \"$2\" -o \"$3\"";
        Path object = folder.resolve("every_call.o");
        String output = CCompiler.run(List.of(
                "sh", "-c", command, "sh", OnCpu.FOLDER.toString(), OnCpu.extract("every_call.cu"), object.toString()));
        assertThat(output).doesNotContain("warning");
    }

    @Test
    void theHostLaysOutEachStructAsACompilerDoes() throws Exception {
        Prerequisites.requireProgram("g++", "g++");
        Gpu.writeHeaders(folder);
        StringBuilder source = new StringBuilder(
                "#include <gda/gin.h>\n#include <cstddef>\nusing namespace gda; using namespace gda::detail;\n");
        for (String struct : "Tables Piece Peer Nic Register Claims ResultClaims ContextState RingAddresses PinnedWords"
                .split(" ")) {
            source.append("static_assert(sizeof(%s) == %d);\n"
                    .formatted(struct, Headers.TYPES.layout(struct).byteSize()));
            assertOffsets(source, struct, "", (StructLayout) Headers.TYPES.layout(struct), 0);
        }
        assertThat(source).contains("offsetof(Peer, atomics.route.ringVersion)", "offsetof(Tables, farWords.ownSize)");
        CCompiler.run(List.of(
                "g++",
                "-std=c++17",
                "-fsyntax-only",
                "-I" + folder,
                Files.writeString(folder.resolve("offsets.cpp"), source).toString()));
    }

    @Test
    void agreeWithTheProxyOnEveryNumberOfItsRing() throws Exception {
        List<MatchResult> constants = Pattern.compile("constexpr u\\d+ (\\w+) = (\\w+);")
                .matcher(Headers.read().get("gda/ring_layout.h"))
                .results()
                .toList();
        assertThat(constants).hasSizeGreaterThan(25);
        for (MatchResult constant : constants) {
            assertThat(
                            constant.group(2).startsWith("0x")
                                    ? Long.parseUnsignedLong(constant.group(2).substring(2), 16)
                                    : Long.parseLong(constant.group(2)))
                    .as(constant.group(1))
                    .isEqualTo(RingLayout.class.getField(constant.group(1)).getLong(null));
        }
    }

    @Test
    void allAreWrittenOutAndStaleOnesReplaced() throws Exception {
        Gpu.writeHeaders(folder);
        Files.writeString(folder.resolve("gda/gin.h"), "old");
        Gpu.writeHeaders(folder);
        try (Stream<Path> sources = Files.list(Path.of("src/main/resources/dev/gda/gpu/include/gda"))) {
            assertThat(sources)
                    .isNotEmpty()
                    .allSatisfy(source -> assertThat(folder.resolve("gda").resolve(source.getFileName()))
                            .hasSameTextualContentAs(source));
        }
    }

    private static void assertOffsets(
            StringBuilder source, String struct, String prefix, StructLayout layout, long offset) {
        for (MemoryLayout field : layout.memberLayouts()) {
            if (field.name().isPresent()) {
                source.append("static_assert(offsetof(%s, %s) == %d);\n"
                        .formatted(struct, prefix + field.name().get(), offset));
            }
            if (field instanceof StructLayout inner) {
                assertOffsets(source, struct, prefix + field.name().get() + ".", inner, offset);
            }
            offset += field.byteSize();
        }
    }
}
