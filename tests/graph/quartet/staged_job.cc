#include "tests/graph/quartet/staged_job.h"

#include "graph/program/fit_to_quartet.h"
#include "graph/program/planner.h"
#include "mpc/base/status_macros.h"
#include "mpc/channel/gmac.h"
#include "mpc/masked/sharing.h"

namespace tercet::testing {

using graph::InOrder;
using graph::SlotId;
using mpc::Form;
namespace step = graph::step;

SlotId Sketch::Input(int bits) {
  const SlotId slot = circuit_.AddSlot(Form::kMasked, size_);
  circuit_.program().inputs.push_back({.encoding = {.width = bits}, .slot = slot});
  return slot;
}

SlotId Sketch::Masked(graph::Operation step, std::vector<SlotId> inputs, int times) {
  return circuit_.Emit(std::move(step), std::move(inputs), Form::kMasked, times * size_);
}

SlotId Sketch::Operand(SlotId masked) {
  return circuit_.Emit(step::Convert{}, {masked}, Form::kOperand, size_);
}

SlotId Sketch::Sum(graph::Operation step, std::vector<SlotId> inputs) {
  return circuit_.Emit(std::move(step), std::move(inputs), Form::kSum, size_);
}

SlotId Sketch::Product(SlotId a, SlotId b, int bits) {
  return Sum(step::Product{step::Elementwise{InOrder(size_), InOrder(size_)}, bits},
             {Operand(a), Operand(b)});
}

SlotId Sketch::Constant(int64_t value) {
  return circuit_.Constant(std::vector(size_, static_cast<double>(value)), 0).slot;
}

void Sketch::Output(SlotId slot, int bits) {
  circuit_.program().outputs.push_back({.encoding = {.width = bits}, .slot = slot});
}

absl::StatusOr<graph::Program> Sketch::ForQuartet() {
  graph::Program program = circuit_.program();
  RETURN_IF_ERROR(graph::FitToQuartet(program));
  program.plan = graph::MakePlan(program, graph::Order::kFewestRounds);
  return program;
}

graph::Program EveryPrimitive(int64_t size) {
  using Kind = mpc::Multiply::Kind;
  auto pieces = std::make_shared<std::vector<mpc::Spline::Polynomial>>();
  for (int64_t i = 0; i < 64; ++i) pieces->push_back({i, 5 - i % 9, i % 5 - 2, i % 3 - 1});
  Sketch s(size);
  const SlotId x = s.Input(15), w = s.Input(15);
  const SlotId halves = s.Sum(step::ShiftSum{2}, {s.Product(x, w, 15)});
  const SlotId rectified =
      s.Sum(mpc::Rectify{13, 12, mpc::Joins::kOne}, {s.Sum(mpc::Rectify{13, 12}, {halves})});
  const SlotId y = s.Masked(mpc::Rescale{1, 12, 15}, {rectified});
  const SlotId negative = s.Masked(mpc::IsNegative{9, 3, false, mpc::Joins::kTwo}, {x});
  const SlotId chosen = s.Masked(mpc::Select{12}, {negative, y});
  const SlotId narrow = s.Masked(step::ShiftDown{2, 12}, {chosen});
  const SlotId curve = s.Sum(mpc::Spline{pieces, 3, 3, 24}, {narrow});
  const SlotId z = s.Masked(mpc::Extend{10, 12}, {s.Masked(mpc::Rescale{14, 10}, {curve})});
  const SlotId gated =
      s.Sum(mpc::Multiply{{{Kind::kNumber, 12}, {Kind::kPublic, 64}, {Kind::kIsZero, 2}}, 0, 14},
            {z, s.Constant(3), w});
  s.Output(s.Masked(mpc::Rescale{0, 14}, {gated}), 14);
  s.Output(s.Masked(mpc::Rescale{0, 13}, {halves}), 13);
  s.Output(s.Masked(mpc::Inject{3}, {negative}), 3);
  s.Output(s.Masked(mpc::OneHot{3, 2}, {w}, 3), 2);
  s.Output(s.Masked(mpc::Rescale{4, 6}, {s.Sum(step::SumOfSquares{{size, 1, 1}, 3, 15}, {y})}), 6);
  return s.ForQuartet().value();
}

StagedJob::StagedJob(const graph::Program& program, const std::vector<Integers>& inputs)
    : program_(&program) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<mpc::Word> words(inputs[i].begin(), inputs[i].end());
    Shares shares =
        Split(words, program.inputs[i].encoding.width, Form::kMasked, mpc::kQuartet).value();
    for (const int id : mpc::kAllRoles)
      inputs_[id].push_back(std::make_shared<const mpc::Share>(std::move(shares[id])));
  }
}

StagedJob StagedJob::Plus(int64_t difference) const {
  StagedJob other = *this;
  for (const int id : mpc::AllButDealer(mpc::kQuartet)) {
    for (graph::SharePtr& input : other.inputs_[id]) {
      auto share = mpc::Share::Uninitialized(Form::kMasked, input->size(), mpc::kQuartet);
      for (const auto word : mpc::ComponentsOf(share))
        std::ranges::copy(*input.*word, (share.*word).begin());
      for (mpc::Word& sent : mpc::IsEvaluator(id) ? share.second : share.third) sent -= difference;
      input = std::make_shared<const mpc::Share>(std::move(share));
    }
  }
  return other;
}

void StagedJob::Redraw(mpc::KeyUse use) {
  const auto fresh = QuartetKeys();
  for (const int id : mpc::kAllRoles) keys_[id][use] = fresh[id][use];
}

std::string StagedJob::TagOf(mpc::KeyUse log, std::string_view bytes) const {
  mpc::Gmac gmac = mpc::Gmac::Create(*keys_[mpc::DrawerOf(log)][log]).value();
  gmac.Update(bytes);
  return gmac.Finish().value();
}

Ending StagedJob::Run(const mpc::PerParty<Detour*>& detours) const {
  Ending end;
  const auto play = [&](int id, mpc::Link& link) -> absl::Status {
    graph::JobContext context{.party = id, .link = &link, .group_keys = keys_[id]};
    if (detours[id] != nullptr) {
      detours[id]->Attach(link);
      context.link = detours[id];
    }
    ASSIGN_OR_RETURN(end.results[id], graph::Execute(*program_, context, {}, inputs_[id]));
    return absl::OkStatus();
  };
  end.statuses = RunEach(mpc::kQuartet, play, &end.received);
  const auto& [first, second, third, fourth] = end.results;
  if (!CauseOf(end.statuses).ok() || first.pieces != fourth.pieces || second.pieces != third.pieces)
    return end;
  end.outputs.emplace();
  for (const graph::Port& port : program_->outputs) {
    const size_t i = end.outputs->size();
    end.outputs->push_back(mpc::Combine(first.pieces[i], second.pieces[i],
                                        program_->slots[port.slot].size, port.encoding.width)
                               .value());
  }
  return end;
}

}  // namespace tercet::testing
