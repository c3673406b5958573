#pragma once

#include "base/token.h"

#include <map>
#include <random>

namespace speculative {

// The longest suffix of a context that something follows in the documents, and what does.
struct BruteMatch {
    size_t length = 0;
    std::map<Token, uint32_t> counts;
    uint32_t total = 0;
    Token latest = kNoToken;

    BruteMatch(const std::vector<Tokens> &documents, const Tokens &context) {
        for (const Tokens &text : documents) {
            for (size_t end = 0; end < text.size(); ++end) {
                size_t n = 0;
                while (n < end && n < context.size() &&
                       text[end - 1 - n] == context[context.size() - 1 - n]) {
                    ++n;
                }
                if (n > length) {
                    length = n;
                    counts.clear();
                    total = 0;
                }
                if (n == length) {
                    ++counts[latest = text[end]];
                    ++total;
                }
            }
        }
    }
};

// Text over a small alphabet that often copies from itself or from `other`.
inline Tokens random_text(std::mt19937 &random, size_t size, Token n_tokens,
                          const Tokens &other = {}) {
    Tokens text;
    while (text.size() < size) {
        const Tokens source = other.empty() ? text : other;
        if (!source.empty() && random() % 8 == 0) {
            const size_t from = random() % source.size();
            const size_t to = std::min(source.size(), from + random() % 40);
            text.insert(text.end(), source.begin() + from, source.begin() + to);
        }
        text.push_back(static_cast<Token>(random() % n_tokens));
    }
    return text;
}

} // namespace speculative
