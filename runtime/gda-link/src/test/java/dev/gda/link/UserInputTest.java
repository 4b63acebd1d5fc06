package dev.gda.link;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.gda.api.Settings;
import dev.gda.testing.ChildJvm;
import java.io.IOException;
import java.nio.charset.Charset;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Secrets and addresses as people save and type them. */
class UserInputTest {
    private static final String SECRET = "gr\u00fc\u00dfe aus K\u00f6ln\n\u5bc6\u7801 \ud83d\udd11 and more";

    @TempDir
    Path folder;

    @ParameterizedTest
    @ValueSource(strings = {"\n", "\r\n", "\r"})
    void aFileAVariableAndAStringGiveOneSecret(String lineEnd) throws IOException {
        for (String mark : List.of("", "\uFEFF")) {
            String saved = mark + (SECRET + "\n").replace("\n", lineEnd);
            assertThat(List.of(
                            inFile(saved.getBytes(UTF_8)),
                            given(Map.of("GDA_SECRET", saved)),
                            Secret.of(saved, "the test").reveal()))
                    .containsOnly(SECRET);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"C", "C.UTF-8"})
    void theLocaleDoesNotChangeAVariable(String locale) throws IOException {
        Path file = Files.writeString(folder.resolve("secret"), SECRET);
        List<String> shell = List.of("sh", "-c", "GDA_SECRET=$(cat \"$0\") exec \"$@\"", file.toString());
        try (ChildJvm jvm = ChildJvm.startUnder(shell, List.of(), Map.of("LC_ALL", locale), Print.class.getName())) {
            assertThat(jvm.expect("secret")).isEqualTo(HexFormat.of().formatHex(SECRET.getBytes(UTF_8)));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"UTF-16", "UTF-16LE", "ISO-8859-1"})
    void aFileInAnotherEncodingIsRefused(String charset) {
        String text = charset.equals("UTF-16LE") ? "sixteen characters or more" : SECRET;
        assertThatThrownBy(() -> inFile(text.getBytes(Charset.forName(charset))))
                .hasMessageContainingAll("GDA_SECRET_FILE", "not UTF-8");
    }

    @ParameterizedTest
    @CsvSource({"node1:1, node1:1", "' 10.0.0.1 : 7000 ', 10.0.0.1:7000", "[fd00::1]:65535, [fd00::1]:65535"})
    void readsHostAndPort(String text, String meaning) {
        assertThat(Addresses.format(Addresses.parse(text))).isEqualTo(meaning);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {"fd00::1", "fd00::1:7000", "::1", "[fd00::1]", "node1", ":1", "a:65536", "a:-1", "tcp://a:1"})
    void refusesWhatIsNotHostAndPort(String text) {
        assertThatIllegalArgumentException()
                .isThrownBy(() -> Addresses.parse(text))
                .withMessageContaining("[fd00::1]:29600");
    }

    private String inFile(byte[] contents) throws IOException {
        return given(Map.of(
                "GDA_SECRET_FILE",
                Files.write(folder.resolve("secret"), contents).toString()));
    }

    private static String given(Map<String, String> variables) {
        return Secrets.given(Settings.builder().environment(variables).build(), IllegalStateException::new)
                .reveal();
    }

    static final class Print {
        public static void main(String[] arguments) {
            System.out.println(
                    "secret " + HexFormat.of().formatHex(given(System.getenv()).getBytes(UTF_8)));
        }
    }
}
