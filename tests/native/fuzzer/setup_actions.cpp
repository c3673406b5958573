// Making, configuring and asking about handles.

#include "random_config.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace {

llama_context_params random_params(Dice &dice) {
    llama_context_params params = exact_params();
    params.n_seq_max = 1 + dice.below(Models::kMaxSequences);
    params.n_ctx = dice.pick({256, 256, 512});
    params.n_batch = std::max(params.n_seq_max, dice.pick({1U, 2U, 5U, 16U, 32U, 64U, 64U, 128U}));
    params.n_ubatch = dice.one_in(4) ? dice.pick({4, 8, 16}) : params.n_batch;
    params.n_outputs_max = dice.one_in(4) ? params.n_seq_max + dice.below(6) : 0;
    params.n_outputs_max = std::min(params.n_outputs_max, params.n_batch);
    params.n_rs_seq = dice.pick({0, 0, 1, 3, 7});
    // llama.cpp itself can abort on making such a context.
    if (params.n_rs_seq + 1 >= std::min(params.n_ubatch, params.n_batch)) {
        params.n_rs_seq = 0;
    }
    params.swa_full = dice.one_in(2);
    params.kv_unified = !dice.one_in(3);
    return params;
}

bool init(Host &host, RandomConfig &config) {
    speculative_host fields{};
    fields.n_outputs_max = host.dice.pick({0U, host.params.n_outputs_max});
    fields.n_branch_seqs = host.spoil() ? host.dice.pick({host.params.n_seq_max, UINT32_MAX})
                                        : host.params.n_seq_max - host.sequences.size();
    fields.corpora = host.dice.one_in(4) ? nullptr : host.corpora;
    fields.target = host.pointer(host.target.get());
    fields.draft = host.spoil() ? host.target.get() : host.draft.get();
    // Never a measured one, or a round would depend on the clock.
    fields.profile = host.spoil() ? host.dice.pick({"1=", "2=5", "1=-1", "x"})
                                  : host.dice.pick({"1=100 2=110 4=130 8=170 16=250 draft=5",
                                                    "1=100 32=101 draft=1", "1=1 2=9 draft=3"});
    return CALL(host, false, speculative_init, config.argument(), host.sized(fields),
                host.pointer(&host.made));
}

void note_kinds(Host &host) {
    speculative_info info{};
    if (CALL(host, true, speculative_get_info, host.handle(), host.sized(info))) {
        for (const std::string &kind : items_of(info.kinds)) {
            ++host.tally["kind " + kind];
        }
        host.tally["handles with trees"] += info.max_branches > 1;
        ++host.tally["rollback " + std::to_string(info.target_rollback)];
        CHECK(info.max_draft < host.n_outputs() && std::strlen(info.profile) < 4096);
    }
}

} // namespace

bool set_up(Host &host) {
    using Pair = std::pair<const char *, const char *>;
    Dice &dice = host.dice;
    const auto [kind, file] = dice.one_in(3) ? Pair{"", ""}
                                             : dice.pick<Pair>({{"draft-simple", "dense-draft"},
                                                                {"draft-simple", "recurrent-draft"},
                                                                {"draft-mtp", ""},
                                                                {"draft-mtp", "mtp-head"},
                                                                {"draft-eagle3", "eagle3"},
                                                                {"draft-dflash", "dflash"},
                                                                {"draft-dflash2", "dflash2"},
                                                                {"draft-dspark", "dspark"},
                                                                {"draft-lilicorr", "lilicorr"}});
    host.model_kind = kind;
    const bool for_trees = (*kind == '\0' || host.model_kind == "draft-simple") && dice.one_in(3);
    host.target_name = host.model_kind == "draft-mtp" && !dice.one_in(8)
                           ? "hybrid-mtp"
                           : dice.pick({"dense", "dense", "swa", "hybrid", "hybrid", "recurrent"});
    llama_context_params &params = host.params = random_params(dice);
    if (for_trees) {
        host.target_name = "dense";
        params.n_batch = params.n_ubatch = 64;
        params.n_outputs_max = 0;
        params.kv_unified = true;
    }
    if (host.tracing) {
        std::fprintf(stderr,
                     "%s with '%s': n_ctx %u n_batch %u n_ubatch %u n_seq_max %u n_rs_seq %u "
                     "n_outputs_max %u swa_full %d kv_unified %d\n",
                     host.target_name.c_str(), file, params.n_ctx, params.n_batch, params.n_ubatch,
                     params.n_seq_max, params.n_rs_seq, params.n_outputs_max, params.swa_full,
                     params.kv_unified);
    }
    RandomConfig config(host, host.model_kind);
    speculative_requirements needs{};
    const std::string target_path = host.models.path(host.spoil() ? "absent" : host.target_name);
    const std::string draft_path = host.models.path(file);
    if (!CALL(host, false, speculative_inspect, config.argument(),
              host.pointer(target_path.c_str()), *file != '\0' ? draft_path.c_str() : nullptr,
              host.sized(needs))) {
        return false;
    }
    llama_model *target_model = host.models.load(host.target_name);
    // Models outlive a round, so one target comes to have the kernel and the others never do.
    const char *kernel = host.target_name == "dense" ? "auto" : "none";
    CALL(host, true, speculative_attach_kernel, host.pointer(target_model),
         host.spoil() ? "neon" : kernel);
    speculative_requirements amended = needs;
    if (CALL(host, true, speculative_inspect_model, config.argument(), host.pointer(target_model),
             host.sized(amended))) {
        CHECK(amended.n_branch_seqs <= needs.n_branch_seqs);
    }
    host.sequences.resize(params.n_seq_max);
    // Whether or not they would pay, and even where the memory cannot use them.
    const uint32_t room = std::min(
        {params.n_ubatch, params.n_batch, params.n_outputs_max == 0 ? 32 : params.n_outputs_max});
    if (params.kv_unified && room > params.n_seq_max) {
        params.n_seq_max += dice.below(std::min(room - params.n_seq_max, 7U) + 1);
    }
    host.target.reset(llama_init_from_model(target_model, params));
    CHECK(host.target);
    if (needs.draft_context != SPECULATIVE_DRAFT_CONTEXT_NONE) {
        llama_context_params second = params;
        second.ctx_other = host.target.get();
        second.n_outputs_max = dice.pick({0U, params.n_seq_max, params.n_outputs_max});
        second.n_rs_seq = dice.one_in(4) ? params.n_rs_seq : 0;
        if (needs.draft_context == SPECULATIVE_DRAFT_CONTEXT_MTP) {
            second.ctx_type = LLAMA_CONTEXT_TYPE_MTP;
        }
        llama_model *model = host.models.load(*file != '\0' ? file : host.target_name);
        host.draft.reset(llama_init_from_model(model, second));
        CHECK(host.draft);
    }
    replace_corpora(host);
    if (init(host, config)) {
        note_kinds(host);
    }
    return host.made != nullptr;
}

ACTION(configure, 2) {
    RandomConfig config(host, host.model_kind);
    const bool done = CALL(host, false, speculative_configure, host.handle(), config.argument());
    host.drop_drafts();
    if (done) {
        note_kinds(host);
    }
}

// The new handle takes over what the target holds.
ACTION(replace_the_handle, 1) {
    settle(host);
    speculative_free(std::exchange(host.made, nullptr));
    host.count("speculative_free");
    if (RandomConfig config(host, host.model_kind); !init(host, config)) {
        return;
    }
    for (host.seq = 0; host.seq < static_cast<int32_t>(host.sequences.size()); ++host.seq) {
        for (host.current().begun = false; !host.current().begun;) {
            begin_with(host, host.current().trusted ? host.current().text.size() : 0);
        }
    }
}

ACTION(get_stats, 2) {
    speculative_stats stats{};
    if (CALL(host, true, speculative_get_stats, host.handle(), host.seq_id(), host.sized(stats))) {
        CHECK(stats.accepted <= stats.drafted && stats.steps <= stats.generated);
        host.tally["sequences with accepted and rejected drafts"] +=
            0 < stats.accepted && stats.accepted < stats.drafted;
    }
}

ACTION(describe_an_option, 1) {
    speculative_option_info info{};
    const uint32_t count = speculative_option_count();
    const uint32_t index =
        host.spoil() ? host.dice.pick({count, UINT32_MAX}) : host.dice.below(count);
    if (CALL(host, true, speculative_option_describe, index, host.sized(info))) {
        CHECK(*info.key != '\0' && info.minimum <= info.maximum);
    }
}

ACTION(shake_hands, 1) {
    CALL(host, true, speculative_handshake, SPECULATIVE_ABI_MAJOR + host.spoil(),
         SPECULATIVE_ABI_MINOR + host.spoil());
    const char *name = host.dice.pick<const char *>({nullptr, "", "speculative_stats"});
    CHECK((speculative_declaration(name) == nullptr) == (speculative_struct_size(name) == 0));
    host.count("speculative_declaration");
    host.count("speculative_struct_size");
}

ACTION(prepare_a_context, 1) {
    RandomConfig config(host, "");
    llama_context_params params = random_params(host.dice);
    speculative_requirements needs{0, 0, host.dice.below(40), host.dice.below(32), ""};
    if (CALL(host, false, speculative_prepare_context, config.argument(),
             host.pointer(host.models.load(host.target_name)), host.sized(needs),
             host.pointer(&params))) {
        CHECK(needs.n_rs_seq == 0 ||
              needs.n_rs_seq + 2 <= std::min(params.n_batch, params.n_ubatch));
        CHECK(needs.n_branch_seqs == 0 ||
              (params.kv_unified && params.n_seq_max <= params.n_batch));
    }
}

ACTION(load_in_one_call, 1) {
    RandomConfig config(host, "");
    const llama_context_params params = random_params(host.dice);
    const std::string path = host.models.path(host.spoil() ? "absent" : host.target_name);
    speculative_loading loading{};
    loading.model_path = host.pointer(path.c_str());
    loading.context_params = &params;
    loading.profile = "1=100 8=170 draft=5";
    loading.cache_folder = "";
    speculative_loaded loaded{};
    // A null config would be the default one.
    const speculative_config *given = config.argument();
    speculative_loading *asked = host.sized(loading);
    if (CALL(host, false, speculative_load, given, given != nullptr ? asked : nullptr,
             host.sized(loaded))) {
        CHECK(llama_get_model(loaded.context) == loaded.model);
        speculative_free(loaded.handle);
    }
}
