// Times lookups for corpus_index.py. Arguments: a file of int32 tokens, the vocabulary's
// fingerprint and size, and an index.

#include "drafters/planned/corpus_source.h"

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <fcntl.h>
#include <random>
#include <sys/mman.h>
#include <unistd.h>

using namespace speculative;

namespace {

template <typename T>
std::span<const T> mapped(const char *path) {
    const int file = open(path, O_RDONLY);
    const size_t size = lseek(file, 0, SEEK_END);
    return {static_cast<const T *>(mmap(nullptr, size, PROT_READ, MAP_SHARED, file, 0)),
            size / sizeof(T)};
}

// The mean is in processor time, which other programs' load does not add to.
template <typename Call>
void measure(const char *name, size_t n_calls, const Call &call) {
    std::vector<double> times(n_calls);
    const std::clock_t started = std::clock();
    for (size_t i = 0; i < n_calls; ++i) {
        const auto start = std::chrono::steady_clock::now();
        call(i);
        times[i] = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    }
    const double mean = static_cast<double>(std::clock() - started) / CLOCKS_PER_SEC / n_calls;
    std::sort(times.begin(), times.end());
    std::printf("%s: mean %.1f us, median %.1f us, 99th percentile %.1f us\n", name, mean * 1e6,
                times[n_calls / 2] * 1e6, times[n_calls * 99 / 100] * 1e6);
}

} // namespace

int main(int, char **arguments) {
    const TokenSpan text = mapped<Token>(arguments[1]);
    const auto corpora = std::make_shared<Corpora>(
        VocabularyId{std::stoull(arguments[2]), static_cast<uint32_t>(std::stoul(arguments[3]))});
    corpora->add("corpus", mapped<uint8_t>(arguments[4]));
    CorpusSource source(corpora);
    Evidences evidences;
    const auto propose = [&](const Cursor &cursor, size_t end) {
        evidences.clear();
        source.propose(cursor, text.first(end), evidences);
    };

    std::mt19937 random(0);
    const auto afresh = [&](size_t) {
        const size_t end = 1 + (random() % text.size());
        propose(source.follow(text.first(end), 0), end);
    };
    measure("lookup, first 1,000 of a process", 1000, afresh);
    measure("lookup from nothing", 100000, afresh);

    size_t n_right = 0;
    measure("lookup, one token on", text.size() - 1, [&](size_t known) {
        propose(source.follow(text.first(known + 1), known), known + 1);
        n_right += !evidences.empty() && evidences[0].token == text[known + 1];
    });
    std::printf("first guess right: %.1f%%\n", 100.0 * n_right / (text.size() - 1));
}
