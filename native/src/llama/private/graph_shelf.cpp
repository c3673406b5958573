#include "llama/private/graph_shelf.h"

#include "llama/model_facts.h"
#include "llama/private/differences.h"
#include "llama/private/identity.h"
#include "llama/private/internals.h"

#include <algorithm>
#include <src/llama-context.h>
#include <utility>

namespace speculative {

struct GraphMembers {
    ggml_backend_sched_ptr &scheduler;
    llm_graph_result_ptr &graph; // for batches that have logits
    llm_graph_result *&built;    // the graph that the scheduler holds
    llm_graph_result &reserve;   // is reset by every change that outdates graphs
    bool awaits_reserve;
    bool keeps_to_graph; // samplers point into the graph that was built last
};

GraphMembers graph_members_of(llama_context &context);

// An explicit instantiation may name private members.
template <auto kScheduler, auto kGraphs, auto kBuilt, auto kReserve, auto kAwaits, auto kSampling>
struct GraphMembersReader {
    friend GraphMembers graph_members_of(llama_context &context) {
        return {context.*kScheduler, (context.*kGraphs)[1],
                context.*kBuilt,     *(context.*kReserve),
                context.*kAwaits,    !(context.*kSampling).samplers.empty()};
    }
};
template struct GraphMembersReader<
    &llama_context::sched, &llama_context::gf_res_prev, &llama_context::gf_res_prev_active,
    &llama_context::gf_res_reserve, &llama_context::sched_need_reserve, &llama_context::sampling>;

namespace {

constexpr size_t kMostRows = 8;
constexpr size_t kMostBytes = size_t{16} << 20U;

// Members that libllama exports on Linux and macOS, though no header promises it.
struct Exports {
    void (*construct)(void *, int64_t);
    int64_t (*max_nodes)(const llm_graph_result *);
    ggml_backend_sched_t (*scheduler)(const llama_context *);
    llm_graph_result *(*reserve)(const llama_context *);

    Exports() {
        find_in_llama(construct, std::is_same_v<int64_t, long> ? "_ZN16llm_graph_resultC1El"
                                                               : "_ZN16llm_graph_resultC1Ex");
        find_in_llama(max_nodes, "_ZNK16llm_graph_result13get_max_nodesEv");
        find_in_llama(scheduler, "_ZNK13llama_context9get_schedEv");
        find_in_llama(reserve, "_ZNK13llama_context18get_gf_res_reserveEv");
    }
};

const Exports &exports() {
    static const Exports found;
    return found;
}

std::vector<ggml_backend_t> backends_of(ggml_backend_sched_t scheduler) {
    std::vector<ggml_backend_t> backends(ggml_backend_sched_get_n_backends(scheduler));
    for (size_t i = 0; i < backends.size(); ++i) {
        backends[i] = ggml_backend_sched_get_backend(scheduler, static_cast<int>(i));
    }
    return backends;
}

// A device may still be computing when the graph is taken back.
bool is_synchronous(ggml_backend_t backend) {
    const auto type = ggml_backend_dev_type(ggml_backend_get_device(backend));
    return type == GGML_BACKEND_DEVICE_TYPE_CPU || type == GGML_BACKEND_DEVICE_TYPE_ACCEL;
}

// A large dense model's step would gain too little for the memory.
bool has_short_steps(const llama_model *model) {
    constexpr uint64_t kMostWeights = 1'000'000'000;
    return llama_model_n_params(model) < kMostWeights || ModelFacts::of_model(model).has_experts;
}

bool can_borrow_graphs(llama_context &context) {
    const Exports &llama = exports();
    if (llama.construct == nullptr || llama.max_nodes == nullptr || llama.scheduler == nullptr ||
        llama.reserve == nullptr || !is_plain_cache(llama_get_memory(&context))) {
        return false;
    }
    // Another standard library would put the members elsewhere.
    const GraphMembers own = graph_members_of(context);
    return own.scheduler.get() == llama.scheduler(&context) &&
           &own.reserve == llama.reserve(&context) &&
           std::ranges::all_of(backends_of(own.scheduler.get()), is_synchronous);
}

} // namespace

struct GraphShelf::Graph {
    ggml_backend_sched_ptr scheduler;
    llm_graph_result_ptr graph;
    llm_graph_result *built = nullptr;

    Graph(const GraphMembers &own, bool op_offload) {
        const int64_t max_nodes = exports().max_nodes(&own.reserve);
        void *memory = operator new(sizeof(llm_graph_result));
        exports().construct(memory, max_nodes);
        graph.reset(static_cast<llm_graph_result *>(memory));
        std::vector<ggml_backend_t> backends = backends_of(own.scheduler.get());
        scheduler.reset(ggml_backend_sched_new(backends.data(), nullptr,
                                               static_cast<int>(backends.size()), max_nodes, false,
                                               op_offload));
    }

    void swap(const GraphMembers &own) {
        std::swap(scheduler, own.scheduler);
        std::swap(graph, own.graph);
        std::swap(built, own.built);
    }

    // With the tensors' descriptions, and about three times as much for the scheduler's tables.
    size_t n_bytes() const {
        size_t total = 4 * ggml_used_mem(graph->get_ctx());
        for (ggml_backend_t backend : backends_of(scheduler.get())) {
            total += ggml_backend_sched_get_buffer_size(scheduler.get(), backend);
        }
        return total;
    }
};

GraphShelf::GraphShelf(llama_context *context)
    : context_(context),
      most_rows_(has_short_steps(llama_get_model(context)) && can_borrow_graphs(*context)
                     ? kMostRows
                     : 0) {}

GraphShelf::~GraphShelf() = default;

GraphShelf::Graph *GraphShelf::graph_for(Shape shape) {
    if (shape.n_rows > most_rows_) {
        return nullptr;
    }
    const GraphMembers own = graph_members_of(*context_);
    const llama_cparams &parameters = parameters_of(context_);
    if (own.awaits_reserve || own.keeps_to_graph || is_warming_up(context_)) {
        return nullptr;
    }
    // Nothing reads this field between resets, so our mark in it shows that there has been none.
    auto *mark = reinterpret_cast<ggml_tensor *>(this);
    if (std::exchange(own.reserve.t_embd_pooled, mark) != mark) {
        graphs_.clear();
    }
    if (!graphs_.contains(shape)) {
        graphs_.emplace(shape, std::make_unique<Graph>(own, parameters.op_offload));
    }
    return graphs_.at(shape).get();
}

// The largest shapes go first, since a graph is the least share of their steps.
void GraphShelf::keep_within_budget() {
    size_t n_bytes = 0;
    for (const auto &[shape, graph] : graphs_) {
        n_bytes += graph->n_bytes();
        if (n_bytes > kMostBytes) {
            most_rows_ = shape.n_rows - 1;
            break;
        }
    }
    graphs_.erase(graphs_.lower_bound({most_rows_ + 1, 0}), graphs_.end());
}

int32_t GraphShelf::decode(llama_batch_ext *batch, Shape shape) {
    Graph *graph = graph_for(shape);
    if (graph == nullptr) {
        return llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch);
    }
    const GraphMembers own = graph_members_of(*context_);
    int32_t result = 0;
    {
        const auto give_back = [&](Graph *lent) { lent->swap(own); };
        graph->swap(own);
        const std::unique_ptr<Graph, decltype(give_back)> loan(graph, give_back);
        result = llama_process(context_, LLAMA_PROCESS_TYPE_DECODE, batch);
    }
    // After shifting its cache, llama.cpp reserves for its largest batch in the graph that it has.
    if (own.reserve.t_embd_pooled != reinterpret_cast<ggml_tensor *>(this)) {
        graphs_.clear();
    }
    keep_within_budget();
    return result;
}

} // namespace speculative
