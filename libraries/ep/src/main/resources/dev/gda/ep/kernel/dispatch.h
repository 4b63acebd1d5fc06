// The steps that move tokens to their experts, as in Dispatcher.java.
#pragma once

#include "numbers.h"
#include "pieces.h"

namespace ep {

// Eight lanes share a block of channels.
template <class Type> GDA_COLD void quantize(const Round& r, WarpGroup group) {
    constexpr u32 LANES = 8, EACH = Fp8::BLOCK / LANES;
    const u64 hidden = r.hidden, perRow = r.scaleBytes / sizeof(float), blocks = r.given.count * perRow;
    for (u64 block = group.index / LANES; block - lane() / LANES < blocks; block += group.size / LANES) {
        u64 first = block / perRow * hidden + block % perRow * Fp8::BLOCK + lane() % LANES;
        u64 end = block < blocks ? (block / perRow + 1) * hidden : 0;
        const auto* from = (const typename Type::Bits*) r.given.tokens;
        float values[EACH], largest = Fp8::LEAST_MAGNITUDE;
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            values[i] = first + i * LANES < end ? Type::widen(from[first + i * LANES]) : 0;
            largest = magnitudeOf(values[i]) > largest ? magnitudeOf(values[i]) : largest;
        }
        for (u32 distance = 1; distance < LANES; distance *= 2) {
            float other = bitsAs<float>(u32(shuffle(ALL_LANES, bitsAs<u32>(largest), lane() ^ distance)));
            largest = other > largest ? other : largest;
        }
        u8* to = r.own<u8>(r.stagingRows);
        float factor = Fp8::LARGEST / largest;
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            if (first + i * LANES < end) {
                to[first + i * LANES] = Fp8::encode(product(values[i], factor));
            }
        }
        if (lane() % LANES == 0 && block < blocks) {
            r.own<float>(r.stagingScales)[block] = largest / Fp8::LARGEST;
        }
    }
}

// Leaves this rank's tokens in staging buffer 0, as they will travel.
GDA_INLINE void stage(const Round& r, WarpGroup group) {
    if (r.scaleBytes == 0 || r.given.scales != nullptr) {
        copyRows(group, r.own(r.stagingRows), r.given.tokens, r.given.count, r.rowBytes);
        copyRows(group, r.own(r.stagingScales), r.given.scales, r.given.count, r.scaleBytes);
    } else if (r.type == BF16) {
        quantize<Bf16>(r, group);
    } else if (r.type == FP16) {
        quantize<Fp16>(r, group);
    } else {
        quantize<Fp32>(r, group);
    }
}

// Returns the choice by which a token goes to a rank, or with wholeHost to any rank of its host; else nullptr.
GDA_INLINE const Choice* choiceFor(const Round& r, u32 source, u32 token, u32 rank, bool wholeHost) {
    const Choice* choices = r.choicesOf(source, token);
    for (u32 k = 0; k < r.topK; k++) {
        u32 owner = r.rankOf(choices[k].expert);
        if (choices[k].expert >= 0 && (wholeHost ? r.peers[owner].host == r.peers[rank].host : owner == rank)) {
            return choices + k;
        }
    }
    return nullptr;
}

// Puts a source's tokens from their staging buffer to the ranks of a role: to a gateway's staging buffer, or to any other's rows.
// Consecutive tokens share a put, which the thread of the first makes.
GDA_COLD void putRows(const Round& r, WarpGroup group, u32 source, u32 role) {
    constexpr u32 LONGEST_RUN = 64;
    const bool relay = role == PeerRole::GATEWAY;
    const u32 tokens = r.header(source).tokens;
    for (u32 i = group.index; i < tokens * r.ranks; i += group.size) {
        u32 rank = i / tokens, first = i % tokens, end = first + 1;
        const Choice* choice = r.peers[rank].is(role) ? choiceFor(r, source, first, rank, relay) : nullptr;
        if (choice == nullptr || (first % LONGEST_RUN != 0 && choiceFor(r, source, first - 1, rank, relay))) {
            continue;
        }
        while (end < tokens && end % LONGEST_RUN != 0 && choiceFor(r, source, end, rank, relay)) {
            end++;
        }
        u64 rows = end - first, from = r.stagingRow(r.peers[source].staging, first);
        u64 to = relay ? r.stagingRow(r.peers[rank].ownStaging, first) : r.row(source, *choice);
        put(r, rank, (relay ? r.stagingRows : r.rows) + to * r.rowBytes, r.stagingRows + from * r.rowBytes, rows * r.rowBytes);
        put(r, rank, (relay ? r.stagingScales : r.scales) + to * r.scaleBytes, r.stagingScales + from * r.scaleBytes,
                rows * r.scaleBytes);
        if (!r.peers[rank].is(PeerRole::NEIGHBOUR)) {
            atomicAdd(&r.count(NETWORK_ROWS), u32(rows));
        }
    }
}

// Copies part of a token to each lane's row on that lane's rank; a key of -1 sits out. The scales go with byte 0.
GDA_INLINE void storeToken(
        const Round& r, const char* token, const char* scales, int key, u32 rank, u64 row, u32 first, u32 end) {
    LaneMask lanes = firstWithKey(key, r.topK);
    char* slot = r.at(key < 0 ? r.me : rank, 0);
    fanOut(token, slot + r.rows + row * r.rowBytes, lanes, first, end, r.rowBytes);
    for (; lanes != 0 && first == 0 && r.scaleBytes != 0; lanes &= lanes - 1) {
        u32* to = (u32*) shuffle(ALL_LANES, u64(slot + r.scales + row * r.scaleBytes), lowestLane(lanes));
        for (u32 i = lane(); i < r.scaleBytes / sizeof(u32); i += WARP_SIZE) {
            to[i] = ((const u32*) scales)[i];
        }
    }
}

// Throughput mode: writes a source's tokens to their places on the mapped ranks.
GDA_COLD void storeRows(const Round& r, WarpGroup group, u32 source) {
    bool inStaging = source != r.me || r.given.staged;
    u64 staging = r.stagingRow(r.peers[source].staging, 0);
    const char* rows = inStaging ? r.own(r.stagingRows + staging * r.rowBytes) : r.given.tokens;
    const char* scales = inStaging ? r.own(r.stagingScales + staging * r.scaleBytes) : r.given.scales;
    sharePieces(group, r.header(source).tokens, r.rowBytes, [&](u32 token, u32 first, u32 end) {
        const Choice choice = choiceOfLane(r, source, token);
        u32 rank = r.rankOf(choice.expert);
        bool direct = choice.expert >= 0 && r.peers[rank].is(PeerRole::DIRECT);
        storeToken(r, rows + token * r.rowBytes, scales + token * r.scaleBytes, direct ? int(rank) : -1, rank,
                direct ? r.row(source, choice) : 0, first, end);
    });
}

GDA_INLINE void forwardRows(const Round& r, WarpGroup group) {
    for (u32 relayed = 0; relayed < r.ranks; relayed++) {
        if (r.peers[relayed].is(PeerRole::RELAYED_SOURCE)) {
            putRows(r, group, relayed, PeerRole::PUT_TARGET | PeerRole::NEIGHBOUR);
            storeRows(r, group, relayed);
        }
    }
}

// Low-latency mode: fetches the tokens of this rank's experts from the staging buffers on this host.
GDA_COLD void fetchRows(const Round& r, WarpGroup group) {
    u64 tokens = r.state->slots[r.given.slot].mostTokens * r.ranks;
    sharePieces(group, tokens, r.rowBytes, [&](u32 number, u32 first, u32 end) {
        u32 source = number % r.ranks, token = number / r.ranks;
        if (token >= r.header(source).tokens) {
            return;
        }
        const Choice choice = choiceOfLane(r, source, token);
        int local = r.local(choice.expert), holder = r.peers[source].holder;
        if (ballot(ALL_LANES, local >= 0) == 0) {
            return;
        }
        u64 from = r.stagingRow(r.peers[source].staging, token), row = local >= 0 ? r.row(source, choice) : 0;
        u64 rows = r.stagingRows + from * r.rowBytes, scales = r.stagingScales + from * r.scaleBytes;
        if (r.peers[holder].is(PeerRole::DIRECT)) {
            storeToken(r, r.at(holder, rows), r.at(holder, scales), local, r.me, row, first, end);
        } else if (local >= 0 && first == 0) {
            get(r, holder, r.rows + row * r.rowBytes, rows, r.rowBytes);
            get(r, holder, r.scales + row * r.scaleBytes, scales, r.scaleBytes);
        }
    });
}

}  // namespace ep
