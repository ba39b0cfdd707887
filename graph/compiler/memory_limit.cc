#include "graph/compiler/memory_limit.h"

#include "absl/strings/str_cat.h"
#include "graph/compiler/build_program.h"
#include "graph/program/fit_to_link.h"
#include "graph/program/fit_to_quartet.h"
#include "graph/program/planner.h"
#include "graph/program/recompute.h"
#include "graph/rows/independence.h"
#include "graph/tensor/shape.h"
#include "mpc/base/status_macros.h"

namespace tercet::graph {
namespace {

// A party plans for whoever asks, so each remedy stops once it no longer pays or has grown the
// program too far.
constexpr double kLeastGainOfASplit = 0.05;
constexpr size_t kMostStepsToSplit = 100'000;
constexpr int64_t kBytesOfAScore = 128;  // A little more than softmax holds for one.
constexpr int kMostDrops = 64;
constexpr int kMostFruitlessDrops = 12;
constexpr size_t kMostGrowth = 8;
constexpr size_t kMostStepsToRecompute = 50'000;

absl::StatusOr<Program> Planned(const proto::Graph& graph, const JobShape& job,
                                const BuildOptions& options, Order order) {
  ASSIGN_OR_RETURN(Program program, BuildProgram(graph, job, options));
  RemoveDeadSteps(program);
  FitToLink(program, job.link);
  if (job.parties == mpc::kQuartet) RETURN_IF_ERROR(FitToQuartet(program));
  program.plan = MakePlan(program, order);
  return program;
}

// The batch's size if it may be split, and otherwise 1.
int64_t SplittableRows(const proto::Graph& graph, const JobShape& job) {
  if (job.part || !ProveRowsIndependent(graph).ok()) return 1;
  const int64_t rows = job.inputs[0][0];
  const auto has_the_rows = [&](const Shape& shape) {
    return ElementCount(shape) > 0 && shape[0] == rows;
  };
  return std::all_of(job.inputs.begin(), job.inputs.end(), has_the_rows) ? rows : 1;
}

bool HasSoftmax(const proto::Graph& graph) {
  return std::ranges::any_of(graph.nodes(), [](const proto::Node& node) {
    return node.op() == "Softmax" || node.op() == "Attention";
  });
}

// Drops values until the peak is within the limit, choosing each drop as if to reach `aim`.
// Returns the least peak on the way.
absl::StatusOr<int64_t> Recompute(Program& program, int64_t limit, int64_t aim,
                                  const Watchdog& watchdog) {
  const size_t most_steps = std::min(kMostGrowth * program.steps.size(), kMostStepsToRecompute);
  int64_t least = program.plan.peak_share_bytes;
  for (int drop = 0, fruitless = 0; drop < kMostDrops && fruitless < kMostFruitlessDrops; ++drop) {
    if (least <= limit || program.steps.size() > most_steps) break;
    RETURN_IF_ERROR(watchdog(HeldBytes(program)));
    if (!RecomputeCheapest(program, program.plan.peak_share_bytes - aim)) break;
    fruitless = program.plan.peak_share_bytes < least ? 0 : fruitless + 1;
    least = std::min(least, program.plan.peak_share_bytes);
  }
  return least;
}

// A watchdog for work beside which `held` bytes stay in memory.
Watchdog Beside(int64_t held, const Watchdog& watchdog) {
  return [=](int64_t bytes) { return watchdog ? watchdog(held + bytes) : absl::OkStatus(); };
}

}  // namespace

absl::StatusOr<Program> PlanWithinMemory(const proto::Graph& graph, const JobShape& job,
                                         const Watchdog& watchdog) {
  int64_t limit = INT64_MAX;
  for (const int64_t given : {graph.memory_limit(), job.memory_limit}) {
    if (given > 0) limit = std::min(limit, given);
  }
  const auto peak = [](const Program& program) { return program.plan.peak_share_bytes; };
  ASSIGN_OR_RETURN(Program program,
                   Planned(graph, job, {.watchdog = watchdog}, Order::kFewestRounds));
  if (peak(program) <= limit) return program;
  int64_t least = peak(program);

  program.plan = MakePlan(program, Order::kLeastMemory);
  BuildOptions chosen;
  // False once the program fits, or the split does not pay.
  const auto try_split = [&](BuildOptions finer) -> absl::StatusOr<bool> {
    if (peak(program) <= limit || program.steps.size() > kMostStepsToSplit) return false;
    finer.watchdog = Beside(HeldBytes(program), watchdog);
    absl::StatusOr<Program> split = Planned(graph, job, finer, Order::kLeastMemory);
    if (!split.ok() && !absl::IsInvalidArgument(split.status())) return split.status();
    if (!split.ok() || peak(*split) > (1 - kLeastGainOfASplit) * static_cast<double>(peak(program)))
      return false;
    program = *std::move(split);
    chosen = finer;
    return true;
  };
  for (int64_t rows = SplittableRows(graph, job); rows > 1;) {
    rows = (rows + 1) / 2;
    ASSIGN_OR_RETURN(const bool paid, try_split({.rows_at_once = rows}));
    if (!paid) break;
  }
  for (int64_t most = peak(program) / kBytesOfAScore / 2; most > 0 && HasSoftmax(graph);
       most /= 2) {
    ASSIGN_OR_RETURN(const bool paid, try_split({chosen.rows_at_once, most}));
    if (!paid) break;
  }
  if (peak(program) <= limit) return program;

  // One drop that overshoots often costs less than several that each fall just short.
  std::optional<Program> cheapest;
  const Watchdog beside_copies = Beside(2 * HeldBytes(program), watchdog);
  for (const double share : {1.0, 0.9, 0.75}) {
    Program thrifty = program;
    const auto aim = static_cast<int64_t>(share * static_cast<double>(limit));
    ASSIGN_OR_RETURN(const int64_t reached, Recompute(thrifty, limit, aim, beside_copies));
    if (reached > limit) break;
    if (!cheapest || thrifty.plan.cost.bytes < cheapest->plan.cost.bytes)
      cheapest = std::move(thrifty);
  }
  if (cheapest) return *std::move(cheapest);
  // These drops do not depend on the limit, so the least that they reach is a limit that works.
  ASSIGN_OR_RETURN(const int64_t reached, Recompute(program, limit, 0, beside_copies));
  least = std::min(least, reached);
  if (least <= limit) return program;
  return absl::InvalidArgumentError(absl::StrCat("this job cannot run within a memory limit of ",
                                                 limit, " bytes; the least that would do is ",
                                                 least, " bytes, or send a smaller batch"));
}

}  // namespace tercet::graph
