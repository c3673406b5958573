#include "llama/model_facts.h"

#include "base/error.h"
#include "llama/private/differences.h"
#include "llama/private/internals.h"

#include <ggml-cpp.h>
#include <optional>

namespace speculative {
namespace {

constexpr int64_t kUpstreamBlockSize = 16;

std::optional<int64_t> integer(const gguf_context *file, const std::string &key) {
    const int64_t id = gguf_find_key(file, key.c_str());
    switch (id < 0 ? GGUF_TYPE_COUNT : gguf_get_kv_type(file, id)) {
    case GGUF_TYPE_UINT16:
        return gguf_get_val_u16(file, id);
    case GGUF_TYPE_UINT32:
        return gguf_get_val_u32(file, id);
    case GGUF_TYPE_INT32:
        return gguf_get_val_i32(file, id);
    default:
        return std::nullopt;
    }
}

int64_t find_array(const gguf_context *file, const std::string &key) {
    const int64_t id = gguf_find_key(file, key.c_str());
    return id >= 0 && gguf_get_kv_type(file, id) == GGUF_TYPE_ARRAY ? id : -1;
}

std::vector<int32_t> layer_ids(const gguf_context *file, const std::string &key) {
    const int64_t id = find_array(file, key);
    const gguf_type type = id < 0 ? GGUF_TYPE_COUNT : gguf_get_arr_type(file, id);
    if (type != GGUF_TYPE_INT32 && type != GGUF_TYPE_UINT32) {
        return {};
    }
    const auto *ids = static_cast<const int32_t *>(gguf_get_arr_data(file, id));
    return {ids, ids + gguf_get_arr_n(file, id)};
}

gguf_context_ptr open_file(const std::string &path) {
    gguf_context_ptr file(gguf_init_from_file(path.c_str(), {/*no_alloc=*/true, nullptr}));
    require(file != nullptr, SPECULATIVE_ERROR_FILE, "cannot read ", path,
            " as a GGUF file; check the path, and that the download is complete");
    return file;
}

// llama.cpp finds a split model's other parts by name, and refuses a first that is named otherwise.
std::vector<std::string> other_parts(const std::string &path, int32_t n_parts) {
    std::vector<char> prefix(path.size() + 1);
    std::vector<char> name(path.size() + 1);
    std::vector<std::string> parts;
    if (n_parts > 1 &&
        llama_split_prefix(prefix.data(), prefix.size(), path.c_str(), 0, n_parts) > 0) {
        for (int32_t part = 1; part < n_parts; ++part) {
            llama_split_path(name.data(), name.size(), prefix.data(), part, n_parts);
            parts.emplace_back(name.data());
        }
    }
    return parts;
}

struct Tensors {
    std::set<ggml_type> formats;
    bool has_mtp = false;
    bool has_first_layer = false;

    void add(const gguf_context *file) {
        for (int64_t tensor = 0; tensor < gguf_get_n_tensors(file); ++tensor) {
            const std::string_view name = gguf_get_tensor_name(file, tensor);
            formats.insert(gguf_get_tensor_type(file, tensor));
            has_mtp = has_mtp || name.find("nextn.") != std::string::npos;
            has_first_layer = has_first_layer || name.find("blk.0.") != std::string::npos;
        }
    }
};

} // namespace

ModelFacts ModelFacts::of_file(const char *path) {
    const gguf_context_ptr owner = open_file(path);
    const gguf_context *file = owner.get();
    const auto require_key = [&](bool present, const std::string &key) {
        require(present, SPECULATIVE_ERROR_INCOMPATIBLE, path, " lacks the key ", key,
                "; convert the model again");
    };
    ModelFacts facts;
    const int64_t name = gguf_find_key(file, "general.architecture");
    require_key(name >= 0 && gguf_get_kv_type(file, name) == GGUF_TYPE_STRING,
                "general.architecture");
    facts.architecture = gguf_get_val_str(file, name);
    const auto own_key = [&](const char *key) { return facts.architecture + "." + key; };
    const auto needed = [&](const char *key) {
        const auto value = integer(file, own_key(key));
        require_key(value.has_value(), own_key(key));
        return value.value_or(0);
    };

    const int64_t n_mtp_layers = integer(file, own_key("nextn_predict_layers")).value_or(0);
    facts.n_layers = needed("block_count") - n_mtp_layers;
    facts.width = needed("embedding_length");
    facts.output_width = integer(file, own_key("embedding_length_out")).value_or(facts.width);
    facts.target_width = integer(file, own_key("target_hidden_size")).value_or(facts.width);
    facts.target_layers = layer_ids(file, own_key("target_layers"));
    const int64_t tokens = find_array(file, "tokenizer.ggml.tokens");
    facts.n_vocab = tokens < 0 ? 0 : static_cast<int64_t>(gguf_get_arr_n(file, tokens));
    Tensors tensors;
    tensors.add(file);
    const auto n_parts = static_cast<int32_t>(integer(file, "split.count").value_or(1));
    for (const std::string &part : other_parts(path, n_parts)) {
        tensors.add(open_file(part).get());
    }
    facts.formats = tensors.formats;
    facts.has_mtp = n_mtp_layers > 0 && tensors.has_mtp;
    facts.has_trunk = !facts.has_mtp || tensors.has_first_layer;
    return facts;
}

ModelFacts ModelFacts::of_model(const llama_model *model) {
    ModelFacts facts;
    facts.architecture = metadata_of(model, "general.architecture");
    facts.n_layers = llama_model_n_layer(model);
    facts.width = llama_model_n_embd(model);
    facts.output_width = llama_model_n_embd_out(model);
    facts.n_vocab = llama_vocab_n_tokens(llama_model_get_vocab(model));
    const std::string n_experts = metadata_of(model, facts.architecture + ".expert_count");
    facts.has_experts = !n_experts.empty() && n_experts != "0";
    facts.has_mtp = llama_model_n_layer_nextn(model) > 0;
    facts.target_layers = target_layers_of(model);
    const std::string target_width = metadata_of(model, facts.architecture + ".target_hidden_size");
    facts.target_width = target_width.empty() ? facts.width : std::stoll(target_width);
    const std::string block_size = metadata_of(model, "dflash.block_size");
    facts.block_size = block_size.empty() ? kUpstreamBlockSize : std::stoll(block_size);
    facts.is_complete = llama_vocab_mask(llama_model_get_vocab(model)) != LLAMA_TOKEN_NULL &&
                        (!is_dspark(model) || !block_size.empty());
    return facts;
}

} // namespace speculative
