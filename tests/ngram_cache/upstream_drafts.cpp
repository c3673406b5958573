// Takes a static and a dynamic cache file, reads a text, and prints llama.cpp's ngram-cache draft
// after each of its tokens from the fourth on. Before that, llama.cpp reads out of bounds.

#include <common/ngram-cache.cpp>
#include <iostream>

// All that ties it to the rest of llama.cpp.
int common_log_get_verbosity_thold() {
    return -1;
}
common_log *common_log_main() {
    return nullptr;
}
void common_log_add(common_log *, ggml_log_level, const char *, ...) {}
int64_t ggml_time_ms() {
    return 0;
}
void ggml_abort(const char *, int, const char *, ...) {
    std::abort();
}

int main(int, char **paths) {
    common_ngram_cache fixed = common_ngram_cache_load(paths[1]);
    common_ngram_cache dynamic = common_ngram_cache_load(paths[2]);
    common_ngram_cache own;
    std::vector<llama_token> text;
    for (llama_token last = 0; std::cin >> last;) {
        text.push_back(last);
        common_ngram_cache_update(own, LLAMA_NGRAM_MIN, LLAMA_NGRAM_MAX, text, 1, false);
        std::vector<llama_token> draft{last};
        if (text.size() >= LLAMA_NGRAM_MAX) {
            common_ngram_cache_draft(text, draft, 8, LLAMA_NGRAM_MIN, LLAMA_NGRAM_MAX, own, dynamic,
                                     fixed);
            for (size_t i = 1; i < draft.size(); ++i) {
                std::cout << draft[i] << ' ';
            }
            std::cout << '\n';
        }
    }
}
