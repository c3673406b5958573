#include "kernel/ggml/stages.h"

#include "kernel/ggml/operations.h"
#include "kernel/ggml/symbols.h"
#include "kernel/ggml/tags.h"

#include <algorithm>
#include <atomic>
#include <cstring>
#include <deque>
#include <ggml-backend-impl.h>
#include <ggml-impl.h>
#include <list>
#include <span>

namespace speculative::kernel {
namespace {

// One thread is done with this many values sooner than several could meet.
constexpr size_t kMostValuesAlone = 4096;

struct Task {
    ggml_tensor *node = nullptr;
    const Operation *operation = nullptr; // or else ggml's function
    NodeFunction function = nullptr;
    bool is_shared = false;         // among the threads, or else the first one's alone
    size_t offset = 0, n_bytes = 0; // of its workspace
};

bool overlap(const ggml_tensor &one, const ggml_tensor *other) {
    if (other == nullptr) {
        return false;
    }
    const auto start = reinterpret_cast<uintptr_t>(one.data);
    const auto other_start = reinterpret_cast<uintptr_t>(other->data);
    return start < other_start + ggml_nbytes(other) && other_start < start + ggml_nbytes(&one);
}

bool touches(const ggml_tensor &node, const ggml_tensor &result) {
    return overlap(result, &node) || std::ranges::any_of(node.src, [&](ggml_tensor *input) {
               return overlap(result, input);
           });
}

// By memory, not by the graph's edges: a result may take the place of an earlier node's input.
bool must_wait(const Task &task, const Task &earlier) {
    return (task.is_shared || earlier.is_shared) &&
           (touches(*task.node, *earlier.node) || touches(*earlier.node, *task.node));
}

size_t workspace_of(ggml_tensor *node) {
    ggml_cgraph graph{};
    graph.n_nodes = 1;
    graph.nodes = &node;
    return symbols()->plan(&graph, 1, nullptr).work_size;
}

// Its node is null if it must run by itself, as it is large or may do more than its tensors show.
Task task_of(ggml_tensor &node) {
    const ggml_tensor &values = node.op == GGML_OP_SET_ROWS ? *node.src[0] : node;
    const bool is_small = count_rows(values) * extent(values, 0) <= kMostValuesAlone;
    if (const Operation *operation = our_operation_of(node)) {
        const bool is_one_tile =
            operation == &kWeightProduct && extent(*node.src[0], 1) <= kMaxTileWidth;
        const bool is_light = is_one_tile || operation == &kRowScaling || operation == &kScatter;
        return {.node = operation->reaches_further ? nullptr : &node,
                .operation = operation,
                .is_shared = !is_light || !is_small};
    }
    const NodeFunction function = symbols()->row_functions[node.op];
    if (function == nullptr || node.src[0]->type != GGML_TYPE_F32 || !is_small) {
        return {};
    }
    return {.node = &node, .function = function, .n_bytes = workspace_of(&node)};
}

struct Stage {
    ggml_tensor node;
    std::span<Task> tasks;
    const ggml_tensor *next_weights = nullptr; // for threads that finish early to fetch
    alignas(ThreadContext::kAlignment) int32_t n_busy = 0;
};

Stage &stage_of(ggml_tensor &node) {
    return reinterpret_cast<Stage &>(node);
}

constexpr char kStageMark = 0;

bool is_stage(const ggml_tensor &node) {
    return node.extra == &kStageMark;
}

// Tasks overlap in time, so each has a workspace of its own.
size_t prepare(const Routines &routines, ggml_tensor &node, size_t n_threads) {
    size_t total = 0;
    stage_of(node).n_busy = static_cast<int32_t>(n_threads);
    for (Task &task : stage_of(node).tasks) {
        if (task.operation != nullptr) {
            task.n_bytes = task.operation->prepare(routines, *task.node, n_threads);
        }
        task.offset = total;
        total += GGML_PAD(task.n_bytes, ThreadContext::kAlignment);
    }
    return total;
}

void compute(const Routines &routines, ggml_tensor &node, const ThreadContext &thread) {
    Stage &stage = stage_of(node);
    for (const Task &task : stage.tasks) {
        if (task.is_shared || thread.index() == 0) {
            const ThreadContext part = thread.for_task(task.offset, task.n_bytes, task.is_shared);
            if (task.operation != nullptr) {
                task.operation->compute(routines, *task.node, part);
            } else {
                part.run(task.function, *task.node);
            }
        }
    }
    if (stage.next_weights != nullptr) {
        __atomic_fetch_sub(&stage.n_busy, 1, __ATOMIC_RELAXED);
        fetch_ahead(*stage.next_weights, thread, stage.n_busy);
    }
}

class StagedGraph {
  public:
    StagedGraph(const ggml_cgraph &graph, ggml_tensor *tagged) : id_(graph.uid), tagged_(tagged) {
        tasks_.reserve(graph.n_nodes); // stages point into it
        for (ggml_tensor *node : std::span(graph.nodes, graph.n_nodes)) {
            const auto flags = static_cast<unsigned>(node->flags);
            if (!ggml_op_is_empty(node->op) && (flags & unsigned{GGML_TENSOR_FLAG_COMPUTE}) != 0) {
                add(*node);
            }
        }
        end_stage();
    }

    bool stands_for(const ggml_cgraph &graph) const { return id_ != 0 && id_ == graph.uid; }
    std::vector<ggml_tensor *> &nodes() { return nodes_; }

  private:
    std::span<Task> open_tasks() { return std::span(tasks_).subspan(n_staged_); }

    void add(ggml_tensor &node) {
        const Task task = ggml_is_empty(&node) ? Task{} : task_of(node);
        if (task.node == nullptr ||
            std::ranges::any_of(open_tasks(), [&](Task &open) { return must_wait(task, open); })) {
            end_stage();
        }
        if (task.node != nullptr) {
            // Which experts a token takes is known only just before their product.
            if (task.operation == &kWeightProduct && task.is_shared && node.op == GGML_OP_MUL_MAT) {
                announce(node);
            }
            tasks_.push_back(task);
        } else {
            nodes_.push_back(&node);
        }
    }

    void announce(const ggml_tensor &product) {
        for (; n_announced_ < stages_.size(); ++n_announced_) {
            stages_[n_announced_].next_weights = product.src[0];
        }
    }

    void end_stage() {
        if (open_tasks().empty()) {
            return;
        }
        ggml_tensor &node = stages_.emplace_back(Stage{{}, open_tasks()}).node;
        n_staged_ = tasks_.size();
        node.op = GGML_OP_CUSTOM;
        node.flags = GGML_TENSOR_FLAG_COMPUTE;
        std::ranges::fill(node.ne, 1);
        const ggml_custom_op_params on_all_threads{nullptr, GGML_N_TASKS_MAX, nullptr};
        std::memcpy(node.op_params, &on_all_threads, sizeof on_all_threads);
        node.src[0] = tagged_;
        node.extra = const_cast<char *>(&kStageMark);
        nodes_.push_back(&node);
    }

    uint64_t id_;
    ggml_tensor *tagged_; // by which the hook knows a node for ours
    std::vector<Task> tasks_;
    size_t n_staged_ = 0;
    std::deque<Stage> stages_;
    size_t n_announced_ = 0; // stages that know the weights after them
    std::vector<ggml_tensor *> nodes_;
};

// Null for the graph of a model that is not ours.
ggml_tensor *tagged_weights_in(const ggml_cgraph &graph) {
    constexpr int kFirstNodes = 32;
    for (const ggml_tensor *node : std::span(graph.nodes, std::min(graph.n_nodes, kFirstNodes))) {
        if (tag_of(node->src[0]) != nullptr) {
            return node->src[0];
        }
    }
    return nullptr;
}

// ggml gives a graph a new id whenever it changes, so those of freed graphs merely age out.
StagedGraph &staged_form_of(const ggml_cgraph &graph, ggml_tensor *tagged) {
    constexpr size_t kMostKept = 16;
    thread_local std::list<StagedGraph> recent;
    const auto found = std::ranges::find_if(
        recent, [&](const StagedGraph &staged) { return staged.stands_for(graph); });
    if (found != recent.end()) {
        recent.splice(recent.begin(), recent, found);
        return recent.front();
    }
    if (recent.size() == kMostKept) {
        recent.pop_back();
    }
    return recent.emplace_front(graph, tagged);
}

std::atomic<decltype(ggml_backend_device_i::init_backend)> start_as_ggml;
std::atomic<decltype(ggml_backend_i::graph_compute)> compute_as_ggml;

ggml_status compute_in_stages(ggml_backend_t backend, ggml_cgraph *graph) {
    ggml_tensor *tagged = Rehearsal::coverage() == nullptr ? tagged_weights_in(*graph) : nullptr;
    if (tagged == nullptr) {
        return compute_as_ggml.load()(backend, graph);
    }
    StagedGraph &staged = staged_form_of(*graph, tagged);
    ggml_cgraph shorter = *graph;
    shorter.nodes = staged.nodes().data();
    shorter.n_nodes = static_cast<int>(staged.nodes().size());
    return compute_as_ggml.load()(backend, &shorter);
}

ggml_backend_t start_backend(ggml_backend_dev_t device, const char *parameters) {
    ggml_backend_t backend = start_as_ggml.load()(device, parameters);
    if (backend != nullptr) {
        compute_as_ggml = backend->iface.graph_compute;
        backend->iface.graph_compute = compute_in_stages;
    }
    return backend;
}

} // namespace

const Operation kStage{is_stage, prepare, compute, nullptr};

void stage_graphs_of(ggml_backend_dev_t cpu) {
    start_as_ggml = cpu->iface.init_backend;
    __atomic_store_n(&cpu->iface.init_backend, &start_backend, __ATOMIC_RELEASE);
}

} // namespace speculative::kernel
