#include "graph/runtime/executor.h"

#include <chrono>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "graph/program/planner.h"
#include "graph/runtime/sides.h"
#include "mpc/base/status_macros.h"

namespace tercet::graph {
namespace {

using Clock = std::chrono::steady_clock;

// A dealer gathers its small messages into few frames, but never keeps their receiver waiting
// through this much work.
constexpr int64_t kLongStep = 1 << 18;

bool Fits(const mpc::Share& share, const Slot& slot) {
  return share.form == slot.form && share.bytes() == slot.bytes();
}

// Weights are only borrowed, and state may outlive its model.
SharePtr Owning(const SharePtr& share, int parties) {
  if (share.use_count() > 0) return share;
  auto copy = mpc::Share::Uninitialized(share->form, share->size(), parties);
  for (const auto component : mpc::ComponentsOf(copy))
    std::ranges::copy(*share.*component, (copy.*component).begin());
  return std::make_shared<const mpc::Share>(std::move(copy));
}

template <step::Linear T>
void RunOnComponents(const T& operation, mpc::ShareInputs inputs, mpc::Share& out,
                     mpc::ThreadPool* threads) {
  std::vector<std::span<const mpc::Word>> components(inputs.size());
  for (const auto component : mpc::ComponentsOf(out)) {
    for (size_t i = 0; i < components.size(); ++i) components[i] = inputs[i]->*component;
    operation.Plain({components, out.*component, threads});
  }
}

template <typename Side>
class Execution {
 public:
  Execution(const Program& program, const JobContext& context, typename Side::Party party)
      : program_(program),
        context_(context),
        side_{std::move(party)},
        shares_(program.slots.size()) {
    result_.origins.resize(program.origins.size());
  }

  absl::Status Bind(const Port& port, SharePtr share) {
    if (share == nullptr || !Fits(*share, program_.slots[port.slot])) {
      return absl::InternalError(absl::StrCat("the share of '", port.name, "' has the wrong size"));
    }
    shares_[port.slot] = std::move(share);
    return absl::OkStatus();
  }

  absl::StatusOr<JobResult> Run() {
    for (const Port& input : program_.inputs) Hold(shares_[input.slot]->bytes());
    last_charge_ = Clock::now();
    for (const Action& action : program_.plan.actions) {
      if (action.kind == Action::kFree) {
        held_ -= static_cast<int64_t>(shares_[action.index]->bytes());
        shares_[action.index].reset();
        continue;
      }
      RETURN_IF_ERROR(context_.link->Health());
      action.kind == Action::kRun ? Start(program_.steps[action.index]) : Round();
      RETURN_IF_ERROR(party_.status());
    }
    RETURN_IF_ERROR(side_.Finish(program_));
    for (const Port& output : program_.outputs) {
      const SharePtr& share = shares_[output.slot];
      const bool is_state = !output.state_of.empty();
      result_.pieces.push_back(is_state ? "" : side_.Release(*share, output.encoding.width));
      result_.state.push_back(is_state ? Owning(share, program_.parties) : nullptr);
    }
    for (const auto& [tensor, slot] : program_.kept) {
      result_.kept.push_back(tensor.secret ? Owning(shares_[slot], program_.parties) : nullptr);
    }
    if (program_.flag) {
      result_.flag = shares_[program_.flag->slot];
      result_.flag_piece = side_.Release(*result_.flag, 1);
    }
    RETURN_IF_ERROR(party_.status());
    result_.bytes_sent_to = party_.bytes_sent_to();
    return std::move(result_);
  }

 private:
  struct InFlight {
    const Step* step;
    std::unique_ptr<typename Side::Protocol> protocol;
    int rounds;
    int round = 0;
  };

  void Start(const Step& step) {
    std::vector<const mpc::Share*> inputs;
    for (const SlotId input : step.inputs) {
      inputs.push_back(shares_[input].get());
      TERCET_DCHECK(inputs.back() != nullptr && Fits(*inputs.back(), program_.slots[input]));
    }
    std::visit(
        [&]<typename T>(const T& operation) {
          if constexpr (step::Linear<T>) {
            RunOnComponents(operation, inputs, BeginLocal(step), context_.threads);
          } else if constexpr (Side::template kLaunches<T>) {
            Launch(step, operation.Start(inputs));
          } else if constexpr (requires(typename Side::Call call) { operation.OnShares(call); }) {
            operation.OnShares(side_.CallOn(inputs, BeginLocal(step), context_.threads));
          } else {
            side_.Fail(absl::InternalError("the program is for another number of parties"));
          }
        },
        step.operation);
    Charge(step);
  }

  void Launch(const Step& step, std::unique_ptr<typename Side::Protocol> protocol) {
    Hold(protocol->bytes());
    InFlight flight{&step, std::move(protocol), CostOf(program_, step)->rounds};
    if (flight.rounds == 0) return Land(flight);
    in_flight_.push_back(std::move(flight));
  }

  // Null unless the step may write its result over its first input.
  std::shared_ptr<mpc::Share> InPlace(const Step& step) const {
    if (!std::holds_alternative<step::Overwrite>(step.operation)) return nullptr;
    for (const std::shared_ptr<mpc::Share>& share : context_.writable) {
      if (share == shares_[step.inputs[0]]) return share;
    }
    return nullptr;
  }

  // Returns the step's result, not yet written.
  mpc::Share& BeginLocal(const Step& step) {
    const Slot& slot = program_.slots[step.output];
    const int64_t work = slot.size + MultiplyAdds(program_, step);
    work_done_ += static_cast<double>(MultiplyAdds(program_, step));
    if ((work_since_flush_ += work) > kLongStep) {
      side_.FlushDeals();
      work_since_flush_ = 0;
    }
    std::shared_ptr<mpc::Share> out = InPlace(step);
    if (!out)
      out = std::make_shared<mpc::Share>(
          mpc::Share::Uninitialized(slot.form, slot.size, slot.parties));
    Hold(out->bytes());
    shares_[step.output] = out;
    return *out;
  }

  void Round() {
    ++result_.rounds;
    ++result_.origins[in_flight_.front().step->origin].rounds;
    for (InFlight& flight : in_flight_) {
      flight.protocol->Send(party_, flight.round);
      Charge(*flight.step);
    }
    side_.FlushSwaps();
    for (InFlight& flight : in_flight_) {
      if (side_.receives()) flight.protocol->Receive(party_, flight.round);
      Charge(*flight.step);
    }
    // Landing may wait for the dealer, which may wait for an evaluator that is still sending.
    for (InFlight& flight : in_flight_) {
      if (++flight.round == flight.rounds) Land(flight);
      Charge(*flight.step);
    }
    std::erase_if(in_flight_, [](const InFlight& flight) { return flight.protocol == nullptr; });
    if (context_.progress) {
      const Plan& plan = program_.plan;
      context_.progress(work_done_ / (static_cast<double>(plan.multiply_adds) +
                                      kMultiplyAddsPerByte * static_cast<double>(plan.cost.bytes)));
    }
  }

  void Land(InFlight& flight) {
    flight.protocol->Conclude(party_);
    work_done_ +=
        kMultiplyAddsPerByte * static_cast<double>(CostOf(program_, *flight.step)->bytes());
    auto out = std::make_shared<const mpc::Share>(flight.protocol->TakeResult());
    held_ -= static_cast<int64_t>(flight.protocol->bytes());
    shares_[flight.step->output] = std::move(out);
    flight.protocol.reset();
  }

  void Hold(size_t bytes) {
    held_ += static_cast<int64_t>(bytes);
    result_.peak_share_bytes = std::max(result_.peak_share_bytes, held_);
  }

  // Gives the step's node the time and traffic since the last call.
  void Charge(const Step& step) {
    const Clock::time_point now = Clock::now();
    const mpc::PerParty<int64_t> sent_to = party_.bytes_sent_to();
    const int64_t sent = std::reduce(sent_to.begin(), sent_to.end());
    OriginUsage& usage = result_.origins[step.origin];
    const std::chrono::duration<double> elapsed = now - std::exchange(last_charge_, now);
    usage.seconds += elapsed.count();
    usage.bytes_sent += sent - std::exchange(bytes_charged_, sent);
  }

  const Program& program_;
  const JobContext& context_;
  Side side_;
  typename Side::Party& party_ = side_.party;
  std::vector<SharePtr> shares_;
  std::vector<InFlight> in_flight_;
  JobResult result_;
  int64_t held_ = 0;
  int64_t work_since_flush_ = 0;
  double work_done_ = 0;
  Clock::time_point last_charge_;
  int64_t bytes_charged_ = 0;
};

template <typename Side, typename Keys>
absl::StatusOr<JobResult> ExecuteAs(const Program& program, const JobContext& context,
                                    const Keys& keys, std::span<const mpc::Share> weights,
                                    std::span<SharePtr> inputs) {
  ASSIGN_OR_RETURN(auto party, Side::Party::Create(context.party, keys, *context.link));
  Execution<Side> execution(program, context, std::move(party));
  for (size_t i = 0; i < weights.size(); ++i) {
    RETURN_IF_ERROR(execution.Bind(program.weights[i], SharePtr(SharePtr(), &weights[i])));
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    RETURN_IF_ERROR(execution.Bind(program.inputs[i], std::move(inputs[i])));
  }
  return execution.Run();
}

}  // namespace

absl::StatusOr<JobResult> Execute(const Program& program, const JobContext& context,
                                  std::span<const mpc::Share> weights,
                                  std::vector<SharePtr> inputs) {
  if (inputs.size() + 1 == program.inputs.size() && program.inputs.back().name == kLostStateName) {
    inputs.push_back(std::make_shared<const mpc::Share>(mpc::Share::Zeros(1, program.parties)));
  }
  if (weights.size() != program.weights.size() || inputs.size() != program.inputs.size()) {
    return absl::InternalError("the shares do not match the program's inputs and weights");
  }
  try {
    if (program.parties == mpc::kQuartet)
      return ExecuteAs<QuartetSide>(program, context, context.group_keys, weights, inputs);
    return ExecuteAs<TrioSide>(program, context, context.keys, weights, inputs);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError(
        absl::StrCat("party ", context.party, " ran out of memory"));
  }
}

}  // namespace tercet::graph
