// Token elements and FP8, with the same rounding as TokenType.java, Fp8Format.java and Fp8.java.
#pragma once

#include <gda/platform.h>

namespace ep {

using namespace gda;

template <class To, class From> GDA_INLINE To bitsAs(From value) {
    union {
        From from;
        To to;
    } both{value};
    return both.to;
}

// A product that is rounded before it is added, as on the CPU: compilers would fuse the two.
GDA_INLINE float product(float a, float b) {
#if defined(GDA_CUDA)
    return __fmul_rn(a, b);
#elif defined(GDA_HIP)
#pragma clang fp contract(off)
    return a * b;
#else
    volatile float rounded = a * b;
    return rounded;
#endif
}

struct Bf16 {
    using Bits = u16;
    GDA_INLINE static float widen(u32 bits) { return bitsAs<float>(bits << 16); }

    GDA_INLINE static u32 narrow(float value) {
        u32 bits = bitsAs<u32>(value);
        return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
    }
};

struct Fp16 {
    using Bits = u16;
#ifdef GDA_CUDA
    GDA_INLINE static float widen(u32 bits) {
        float value;
        asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(u16(bits)));
        return value;
    }

    GDA_INLINE static u32 narrow(float value) {
        u16 bits;
        asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        return bits;
    }
#else
    GDA_INLINE static float widen(u32 bits) { return bitsAs<_Float16>(u16(bits)); }
    GDA_INLINE static u32 narrow(float value) { return bitsAs<u16>(_Float16(value)); }
#endif
};

struct Fp32 {
    using Bits = u32;
    GDA_INLINE static float widen(u32 bits) { return bitsAs<float>(bits); }
    GDA_INLINE static u32 narrow(float value) { return bitsAs<u32>(value); }
};

GDA_INLINE float magnitudeOf(float value) { return bitsAs<float>(bitsAs<u32>(value) & 0x7fffffff); }

struct Fp8 {
    static constexpr u32 BLOCK = 128;
    static constexpr float LEAST_MAGNITUDE = 1e-4f;

    bool fnuz;

    GDA_INLINE float largest() const { return fnuz ? 240 : 448; }

    GDA_INLINE u8 encode(float value) const {
        float magnitude = magnitudeOf(value) < largest() ? magnitudeOf(value) : largest();
        u32 bits = bitsAs<u32>(magnitude), nan = fnuz ? 0x80 : 0x7f;
        // Beside 2^14 a float's last bit is worth 2^-9, one subnormal step, so the addition does the rounding. With the
        // bias of FNUZ all is half that.
        u32 code = magnitude < (fnuz ? 1.f / 128 : 1.f / 64) ? bitsAs<u32>(magnitude + (fnuz ? 8192.f : 16384.f)) & 0xf
                                                             : ((bits + 0x7ffff + (bits >> 20 & 1)) >> 20) - ((127 - 7 - fnuz) << 3);
        code |= bitsAs<u32>(value) >> 24 & 0x80;
        return value != value ? nan : code == nan ? 0 : code;
    }
};

GDA_INLINE float roundUpToPowerOfTwo(float value) { return bitsAs<float>((bitsAs<u32>(value) + 0x7fffff) & ~0x7fffffu); }

}  // namespace ep
