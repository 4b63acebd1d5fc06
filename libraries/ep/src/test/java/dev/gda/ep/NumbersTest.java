package dev.gda.ep;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.gda.ep.numeric.ArraySum;
import dev.gda.ep.numeric.Bf16VectorSum;
import dev.gda.ep.numeric.RowSum;
import dev.gda.ep.numeric.RowSums;
import dev.gda.ep.numeric.SumTerms;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class NumbersTest {
    @Test
    void fp8CodesHaveTheValuesOfE4m3() {
        for (int code = 0; code < 0x7f; code++) {
            int exponent = code >> 3;
            double value = exponent == 0 ? (code & 7) / 8.0 / 64 : (1 + (code & 7) / 8.0) * Math.pow(2, exponent - 7);
            assertThat(Fp8.decode((byte) code)).isEqualTo((float) value);
            assertThat(Fp8.encode((float) value)).isEqualTo((byte) code);
            assertThat(Fp8.encode((float) -value)).isEqualTo((byte) (code | 0x80));
        }
        assertThat(Fp8.decode((byte) 0xfe)).isEqualTo(-448);
        assertThat(Fp8.decode(Fp8.encode(Float.NaN))).isNaN();
        assertThat(Fp8.encode(Float.POSITIVE_INFINITY)).isEqualTo((byte) 0x7e);
    }

    @Test
    void fp8RoundsToNearestAndTiesToEven() {
        for (int code = 0; code < 0x7e; code++) {
            float middle = (Fp8.decode((byte) code) + Fp8.decode((byte) (code + 1))) / 2;
            assertThat(Fp8.encode(Math.nextDown(middle))).isEqualTo((byte) code);
            assertThat(Fp8.encode(middle)).isEqualTo((byte) (code + code % 2));
            assertThat(Fp8.encode(Math.nextUp(middle))).isEqualTo((byte) (code + 1));
        }
    }

    @Test
    void fnuzCodesHaveTheirValuesAndRoundToEven() {
        Fp8Format fnuz = Fp8Format.E4M3_FNUZ;
        for (int code = 1; code <= 0x7f; code++) {
            int exponent = code >> 3;
            double value = exponent == 0 ? (code & 7) / 8.0 / 128 : (1 + (code & 7) / 8.0) * Math.pow(2, exponent - 8);
            assertThat(fnuz.decode((byte) code)).isEqualTo((float) value);
            assertThat(fnuz.encode((float) -value)).isEqualTo((byte) (code | 0x80));
            float middle = (fnuz.decode((byte) code) + fnuz.decode((byte) (code - 1))) / 2;
            assertThat(fnuz.encode(middle)).isEqualTo((byte) (code - code % 2));
            assertThat(fnuz.encode(Math.nextUp(middle))).isEqualTo((byte) code);
        }
        assertThat(fnuz.encode(1e9f)).isEqualTo((byte) 0x7f);
        assertThat(fnuz.encode(-1e-9f)).as("there is no -0").isZero();
        assertThat(fnuz.encode(Float.NaN)).isEqualTo((byte) 0x80);
        assertThat(fnuz.decode((byte) 0x80)).isNaN();
    }

    @Test
    void powersOfTwoAreRoundedUpAndCanBeBytes() {
        float[] row = new float[260];
        row[0] = 448;
        row[128] = -449;
        MemorySegment source = MemorySegment.ofArray(row);
        MemorySegment values = Batch.bytes(row.length);
        MemorySegment scales = Batch.bytes(12);
        Fp8.quantize(values, scales, source, TokenType.FLOAT, 260, 1, Fp8Format.E4M3, ScaleType.POWER_OF_TWO);
        assertThat(scales.toArray(JAVA_FLOAT.withByteAlignment(1))).containsExactly(1, 2, 0x1p-22f);
        assertThat(Fp8.get(values, scales, 260, 0, 128)).isEqualTo(-448);
        scales.fill((byte) 1);
        Fp8.quantize(values, scales, source, TokenType.FLOAT, 260, 1, Fp8Format.E4M3_FNUZ, ScaleType.UE8M0);
        assertThat(Batch.row(scales, 0, 5)).containsExactly(128, 128, 106, 0, 1);
        assertThat(Fp8Format.E4M3_FNUZ.decode(values.get(JAVA_BYTE, 0))).isEqualTo(224);
    }

    @Test
    void eachBlockIsScaledByItsLargestMagnitude() {
        float[] row = new float[260];
        for (int i = 0; i < 256; i++) {
            row[i] = i < 128 ? -7 * (i + 1) : (i - 127) / 128f;
        }
        MemorySegment values = Batch.bytes(row.length);
        MemorySegment scales = MemorySegment.ofArray(new float[3]);
        Fp8.quantize(values, scales, MemorySegment.ofArray(row), TokenType.FLOAT, row.length, 1);
        assertThat(scales.toArray(JAVA_FLOAT)).containsExactly(2, 1 / 448f, 1e-4f / 448);
        for (int i = 0; i < row.length; i++) {
            assertThat(Fp8.get(values, scales, row.length, 0, i)).isCloseTo(row[i], within(Math.abs(row[i]) / 15.9f));
        }
    }

    @Test
    void bf16RoundsToNearestEvenAndKeepsNan() {
        MemorySegment element = MemorySegment.ofArray(new short[1]);
        int[][] cases = {
            {0x3f808000, 0x3f80}, {0x3f818000, 0x3f82}, {0x3f808001, 0x3f81}, {0x7f7fffff, 0x7f80}, {0x7fffffff, 0x7fc0}
        };
        for (int[] pair : cases) {
            TokenType.BF16.set(element, 0, Float.intBitsToFloat(pair[0]));
            assertThat(element.get(JAVA_SHORT, 0)).isEqualTo((short) pair[1]);
        }
    }

    /** Every bit pattern occurs: infinities, NaNs, subnormals and both zeros. */
    @Test
    void bothSumsEqualThePlainOneOnAnyBits() {
        int hidden = 4099;
        SplittableRandom random = new SplittableRandom(1);
        assertThat(RowSums.of(TokenType.BF16)).isInstanceOf(Bf16VectorSum.class);
        for (int count = 0; count <= 5; count++) {
            SumTerms terms = new SumTerms(Math.max(2, count));
            for (int term = 0; term < count; term++) {
                byte[] bits = new byte[2 * hidden];
                random.nextBytes(bits);
                float weight = count == 5 && term == 1 ? Float.intBitsToFloat(0x7fffffff) : random.nextFloat();
                terms.add(term, Arena.ofAuto().allocateFrom(JAVA_BYTE, bits), 0, weight);
            }
            for (RowSum sum : new RowSum[] {RowSums.of(TokenType.BF16), new ArraySum(TokenType.BF16)}) {
                MemorySegment output = Batch.bytes(2 * hidden).fill((byte) 1);
                MemorySegment expected = Batch.bytes(2);
                sum.into(output, 0, terms, 0, hidden);
                for (int i = 0; i < hidden; i++) {
                    float plain = count == 0 ? 0f : -0f;
                    for (int term = 0; term < count; term++) {
                        plain += TokenType.BF16.get(terms.memory[term], i) * terms.weights[term];
                    }
                    TokenType.BF16.set(expected, 0, plain);
                    assertThat(Float.compare(TokenType.BF16.get(output, i), TokenType.BF16.get(expected, 0)))
                            .isZero();
                }
            }
        }
    }
}
