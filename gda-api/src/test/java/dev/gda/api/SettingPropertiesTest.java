package dev.gda.api;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.Chars;
import net.jqwik.api.constraints.IntRange;
import net.jqwik.api.constraints.NumericChars;
import net.jqwik.api.constraints.StringLength;

class SettingPropertiesTest {
    @Property(seed = "1")
    void anyTextIsReadOrRefusedWithTheValidForms(
            @ForAll
                    @NumericChars
                    @Chars({' ', '.', ',', '-', 'e', 'x', 'k', 'M', 'i', 'B', 's', 'h', 'µ'})
                    @StringLength(max = 24)
                    String text) {
        Setting<Integer> number = Setting.integer("n", 0, 0, 9);
        for (Setting<?> setting : List.of(Settings.HEAP, Settings.TIMEOUT, Settings.PROXY, Settings.PROVIDER, number)) {
            try {
                assertThat(setting.parse(text, "X")).isNotNull();
            } catch (IllegalArgumentException e) {
                assertThat(e).hasMessageContaining("X: give ");
            }
        }
    }

    @Property(seed = "2")
    void eachUnitIsAPowerOf1024(
            @ForAll @IntRange(max = 1 << 20) int count, @ForAll @IntRange(min = 1, max = 4) int power) {
        assertThat(Settings.HEAP.parse(count + " " + "KMGT".charAt(power - 1), "X"))
                .isEqualTo((long) count << (10 * power));
    }
}
