#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>
#include <string_view>
#include <vector>

using Tokens = std::vector<int32_t>;

// Of the constructed models: see tests/models/language.py.
constexpr int32_t kVocabulary = 259;
constexpr int32_t kFirstByte = 3;
constexpr std::string_view kCycle = "sphinx.fjord,waltz \"quck}vbgmye:";

// Random choices that are the same with every standard library.
class Dice {
  public:
    explicit Dice(uint32_t seed) : random_(seed) {}

    uint32_t below(size_t bound) { return random_() % bound; }
    bool one_in(size_t n) { return below(n) == 0; }

    template <typename T>
    T pick(std::initializer_list<T> values) {
        return values.begin()[below(values.size())];
    }

    template <typename T>
    const T &pick(const std::vector<T> &values) {
        return values[below(values.size())];
    }

    // Mostly what the models would say after `last`, so that drafts are often right.
    Tokens text(size_t n_tokens, int32_t last = 0) {
        Tokens tokens(n_tokens);
        for (int32_t &token : tokens) {
            const size_t next = kCycle.find(static_cast<char>(last - kFirstByte)) + 1;
            token = last =
                one_in(12) ? below(kVocabulary) : kFirstByte + kCycle[next % kCycle.size()];
        }
        return tokens;
    }

  private:
    std::mt19937 random_;
};
