#include "models.h"

#include "../check.h"

#include <algorithm>

llama_model *Models::load(const std::string &name) {
    llama_model_ptr &model = models_[name];
    if (!model) {
        llama_model_params params = llama_model_default_params();
        params.load_mtp = true;
        model.reset(llama_model_load_from_file(path(name).c_str(), params));
        CHECK(model);
    }
    return model.get();
}

const std::vector<float> &Models::plain_logits(const std::string &name, int32_t seq,
                                               const Tokens &text) {
    Plain &plain = plain_[{name, seq}];
    if (!plain.context) {
        llama_context_params params = exact_params();
        params.n_ctx = params.n_batch = 2048;
        params.n_ubatch = 64;
        plain.context.reset(llama_init_from_model(load(name), params));
    }
    if (text == plain.text) {
        return plain.logits;
    }
    const auto shared =
        std::mismatch(plain.text.begin(), plain.text.end(), text.begin(), text.end() - 1);
    auto from = static_cast<int32_t>(shared.first - plain.text.begin());
    llama_memory_t memory = llama_get_memory(plain.context.get());
    if (!llama_memory_seq_rm(memory, 0, from, -1)) {
        llama_memory_seq_rm(memory, 0, from = 0, -1);
    }
    std::vector<Row> rows;
    for (const auto end = static_cast<int32_t>(text.size()); from < end; ++from) {
        rows.push_back({text[from], from, 0, from + 1 == end});
    }
    CHECK(decode(plain.context.get(), rows));
    const float *logits = llama_get_logits_ith(plain.context.get(), -1);
    plain.text = text;
    plain.logits.assign(logits, logits + kVocabulary);
    return plain.logits;
}

llama_context_params exact_params() {
    llama_context_params params = llama_context_default_params();
    params.n_threads = params.n_threads_batch = 1;
    params.flash_attn_type = LLAMA_FLASH_ATTN_TYPE_DISABLED;
    params.type_k = params.type_v = GGML_TYPE_F32;
    params.swa_full = true;
    return params;
}

bool decode(llama_context *context, const std::vector<Row> &rows) {
    const llama_batch_ext_ptr batch(llama_batch_ext_init(context));
    for (const Row &row : rows) {
        const int32_t index = llama_batch_ext_add_token(batch.get(), row.seq, row.token);
        CHECK(index >= 0);
        llama_batch_ext_set_pos(batch.get(), index, &row.position);
        llama_batch_ext_set_output_logits(batch.get(), index, row.output);
    }
    return llama_process(context, LLAMA_PROCESS_TYPE_DECODE, batch.get()) == 0;
}
