#pragma once

#include "base/token.h"

#include <array>
#include <cstring>

namespace speculative {

// The lengths of n-grams in llama.cpp's caches: 1 to 4 tokens, and 2 in a static one.
constexpr uint32_t kMaxOrder = 4;
constexpr uint32_t kStaticOrder = 2;

// As a file has it: the oldest token first, filled up with kNoToken.
using Ngram = std::array<Token, kMaxOrder>;

inline uint64_t hash_of(const Ngram &ngram) {
    std::array<uint64_t, 2> halves{};
    std::memcpy(halves.data(), ngram.data(), sizeof(Ngram));
    uint64_t hash = halves[0] * 0x9E3779B97F4A7C15ULL;
    hash = (hash ^ (hash >> 32U) ^ halves[1]) * 0xD6E8FEB86659FD93ULL;
    return (hash ^ (hash >> 32U)) * 0xD6E8FEB86659FD93ULL;
}

// How often a token came after an n-gram, as a file has it.
struct Follower {
    Token token;
    uint32_t count;
};

// A file's counts are signed.
constexpr uint32_t kMaxCount = INT32_MAX;

// The last tokens of a text, back to its start or to a position that an embedding filled.
class Tail {
  public:
    explicit Tail(TokenSpan text) {
        for (size_t i = text.size() > kMaxOrder ? text.size() - kMaxOrder : 0; i < text.size();) {
            push(text[i++]);
        }
    }

    void push(Token token) {
        tokens_ = {tokens_[1], tokens_[2], tokens_[3], token};
        size_ = token == kNoToken ? 0 : size_ + static_cast<uint32_t>(size_ < kMaxOrder);
    }

    uint32_t size() const { return size_; }
    TokenSpan last(uint32_t n) const { return {tokens_.data() + kMaxOrder - n, n}; }

    // `order` is at most size().
    Ngram ngram(uint32_t order) const {
        Ngram ngram{};
        for (uint32_t i = 0; i < kMaxOrder; ++i) {
            ngram[i] = i < order ? tokens_[kMaxOrder - order + i] : kNoToken;
        }
        return ngram;
    }

  private:
    std::array<Token, kMaxOrder> tokens_{};
    uint32_t size_ = 0;
};

} // namespace speculative
