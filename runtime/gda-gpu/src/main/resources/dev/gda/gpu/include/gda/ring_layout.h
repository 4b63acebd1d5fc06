// The bytes of a command ring. dev.gda.proxy.layout.RingLayout has the same names, and says what each means.
#pragma once

#include <gda/platform.h>

namespace gda {
namespace ring {

constexpr u64 VERSION = 1;

constexpr u64 RING_TAIL = 128;
constexpr u64 RING_ABORT = 256;
constexpr u64 RING_ERROR = 264;
constexpr u64 RING_STATES = 384;
constexpr u64 STATE_BYTES = 16;
constexpr u64 STATE_COMPLETED = 0;

constexpr u64 COMMAND_BYTES = 128;
constexpr u64 SEQUENCE = 0;
constexpr u64 HEADER = 8;
constexpr u64 REMOTE_ADDRESS = 16;
constexpr u64 REMOTE_KEY = 24;
constexpr u64 LOCAL_KEY = 28;
constexpr u64 INLINE = 32;
constexpr u64 LOCAL_ADDRESS = 80;
constexpr u64 LENGTH = 88;
constexpr u64 OPERAND = 96;
constexpr u64 COMPARE = 104;
constexpr u64 INLINE_TAG = 0xd1;

constexpr u64 STAMPED = 0x8000000000000000;
constexpr u64 VALUE_STAMP = 40;
constexpr u64 STAMPED_ADDRESS = 48;
constexpr u64 ADDRESS_STAMP = 56;

constexpr u32 PUT = 2;
constexpr u32 PUT_INLINE = 3;
constexpr u32 GET = 4;
constexpr u32 ADD = 5;
constexpr u32 COMPARE_SWAP = 6;
constexpr u32 SEND = 7;

constexpr u32 FETCH_REQUIRED = 1;
constexpr u32 FENCE = 2;
constexpr u32 REPORT = 4;

}  // namespace ring
}  // namespace gda
