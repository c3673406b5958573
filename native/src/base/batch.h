#pragma once

#include "base/token.h"

namespace speculative {

constexpr size_t kMaxBranches = 32;

// One token of a batch.
struct Row {
    Token token;
    int32_t position;
    SeqId seq;
    bool output;
    // In a tree, the branches that run through it. Bit 0 is `seq`, and the rest are spare ones.
    uint32_t branches = 1;
};

using Batch = std::vector<Row>;

// Makes `batch` hold consecutive tokens of one sequence. The last always has an output.
inline void fill_batch(Batch &batch, SeqId seq, size_t position, TokenSpan tokens,
                       bool all_outputs) {
    batch.clear();
    for (const Token token : tokens) {
        batch.push_back({token, static_cast<int32_t>(position++), seq, all_outputs});
    }
    batch.back().output = true;
}

// Calls `visit` with each stretch of rows that belong to one sequence.
template <typename Visit>
void for_each_run(std::span<const Row> rows, const Visit &visit) {
    for (size_t first = 0, end = 0; first < rows.size(); first = end) {
        while (end < rows.size() && rows[end].seq == rows[first].seq) {
            ++end;
        }
        visit(rows.subspan(first, end - first));
    }
}

} // namespace speculative
