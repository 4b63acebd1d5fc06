// The steps that move tokens to their experts, as in Dispatcher.java.
#pragma once

#include "numbers.h"
#include "pieces.h"

namespace ep {

// Eight lanes share a block of channels.
template <class Type> GDA_COLD void quantize(const Round& r, Crew crew) {
    constexpr u32 LANES = 8, EACH = Fp8::BLOCK / LANES;
    const u64 hidden = r.hidden, perRow = r.scaleBytes / sizeof(float), blocks = r.given.count * perRow;
    for (u64 block = crew.index / LANES; block - lane() / LANES < blocks; block += crew.size / LANES) {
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
        u8* to = r.own<u8>(r.depotRows);
        float factor = Fp8::LARGEST / largest;
#pragma unroll
        for (u32 i = 0; i < EACH; i++) {
            if (first + i * LANES < end) {
                to[first + i * LANES] = Fp8::encode(product(values[i], factor));
            }
        }
        if (lane() % LANES == 0 && block < blocks) {
            r.own<float>(r.depotScales)[block] = largest / Fp8::LARGEST;
        }
    }
}

// Leaves this rank's tokens in depot 0, as they will travel.
GDA_INLINE void stage(const Round& r, Crew crew) {
    if (r.scaleBytes == 0 || r.given.scales != nullptr) {
        copyRows(crew, r.own(r.depotRows), r.given.tokens, r.given.count, r.rowBytes);
        copyRows(crew, r.own(r.depotScales), r.given.scales, r.given.count, r.scaleBytes);
    } else if (r.type == BF16) {
        quantize<Bf16>(r, crew);
    } else if (r.type == FP16) {
        quantize<Fp16>(r, crew);
    } else {
        quantize<Fp32>(r, crew);
    }
}

// Returns the choice by which a token goes to a rank, or with wholeHost to any rank of its host; else nullptr.
GDA_INLINE const Choice* choiceFor(const Round& r, u32 source, u32 token, u32 rank, bool wholeHost) {
    const Choice* choices = r.choicesOf(source, token);
    for (u32 k = 0; k < r.topK; k++) {
        u32 owner = r.rankOf(choices[k].expert);
        if (choices[k].expert >= 0 && (wholeHost ? r.places[owner].host == r.places[rank].host : owner == rank)) {
            return choices + k;
        }
    }
    return nullptr;
}

// Puts a source's tokens from their depot to the ranks of a role: to a gateway's depot, or to any other's rows.
// Consecutive tokens share a put, which the thread of the first makes.
GDA_COLD void putRows(const Round& r, Crew crew, u32 source, u32 role) {
    constexpr u32 LONGEST_RUN = 64;
    const bool relay = role == Standing::GATEWAY;
    const u32 tokens = r.header(source).tokens;
    for (u32 i = crew.index; i < tokens * r.ranks; i += crew.size) {
        u32 rank = i / tokens, first = i % tokens, end = first + 1;
        const Choice* choice = r.places[rank].is(role) ? choiceFor(r, source, first, rank, relay) : nullptr;
        if (choice == nullptr || (first % LONGEST_RUN != 0 && choiceFor(r, source, first - 1, rank, relay))) {
            continue;
        }
        while (end < tokens && end % LONGEST_RUN != 0 && choiceFor(r, source, end, rank, relay)) {
            end++;
        }
        u64 rows = end - first, from = r.depotRow(r.places[source].depot, first);
        u64 to = relay ? r.depotRow(r.places[rank].ownDepot, first) : r.row(source, *choice);
        put(r, rank, (relay ? r.depotRows : r.rows) + to * r.rowBytes, r.depotRows + from * r.rowBytes, rows * r.rowBytes);
        put(r, rank, (relay ? r.depotScales : r.scales) + to * r.scaleBytes, r.depotScales + from * r.scaleBytes,
                rows * r.scaleBytes);
        if (!r.places[rank].is(Standing::NEIGHBOUR)) {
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
GDA_COLD void storeRows(const Round& r, Crew crew, u32 source) {
    bool inDepot = source != r.me || r.given.staged;
    u64 depot = r.depotRow(r.places[source].depot, 0);
    const char* rows = inDepot ? r.own(r.depotRows + depot * r.rowBytes) : r.given.tokens;
    const char* scales = inDepot ? r.own(r.depotScales + depot * r.scaleBytes) : r.given.scales;
    sharePieces(crew, r.header(source).tokens, r.rowBytes, [&](u32 token, u32 first, u32 end) {
        const Choice choice = choiceOfLane(r, source, token);
        u32 rank = r.rankOf(choice.expert);
        bool direct = choice.expert >= 0 && r.places[rank].is(Standing::DIRECT);
        storeToken(r, rows + token * r.rowBytes, scales + token * r.scaleBytes, direct ? int(rank) : -1, rank,
                direct ? r.row(source, choice) : 0, first, end);
    });
}

GDA_INLINE void forwardRows(const Round& r, Crew crew) {
    for (u32 guest = 0; guest < r.ranks; guest++) {
        if (r.places[guest].is(Standing::GUEST)) {
            putRows(r, crew, guest, Standing::PUT_TARGET | Standing::NEIGHBOUR);
            storeRows(r, crew, guest);
        }
    }
}

// Low-latency mode: fetches the tokens of this rank's experts from the depots on this host.
GDA_COLD void fetchRows(const Round& r, Crew crew) {
    u64 tokens = r.state->slots[r.given.slot].mostTokens * r.ranks;
    sharePieces(crew, tokens, r.rowBytes, [&](u32 number, u32 first, u32 end) {
        u32 source = number % r.ranks, token = number / r.ranks;
        if (token >= r.header(source).tokens) {
            return;
        }
        const Choice choice = choiceOfLane(r, source, token);
        int local = r.local(choice.expert), holder = r.places[source].holder;
        if (ballot(ALL_LANES, local >= 0) == 0) {
            return;
        }
        u64 from = r.depotRow(r.places[source].depot, token), row = local >= 0 ? r.row(source, choice) : 0;
        u64 rows = r.depotRows + from * r.rowBytes, scales = r.depotScales + from * r.scaleBytes;
        if (r.places[holder].is(Standing::DIRECT)) {
            storeToken(r, r.at(holder, rows), r.at(holder, scales), local, r.me, row, first, end);
        } else if (local >= 0 && first == 0) {
            get(r, holder, r.rows + row * r.rowBytes, rows, r.rowBytes);
            get(r, holder, r.scales + row * r.scaleBytes, scales, r.scaleBytes);
        }
    });
}

}  // namespace ep
