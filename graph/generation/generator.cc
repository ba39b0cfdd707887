#include "graph/generation/generator.h"

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "graph/model/decoder.h"
#include "mpc/base/status_macros.h"
#include "mpc/base/wipe.h"
#include "mpc/checked/local.h"
#include "mpc/masked/local.h"

namespace tercet::graph {
namespace {

using SharesByName = absl::flat_hash_map<std::string_view, SharePtr>;

SharePtr UnmaskedShare(mpc::PartyId party, int parties, std::span<const double> values) {
  std::vector<mpc::Word> words(values.size());
  for (size_t i = 0; i < words.size(); ++i) words[i] = std::llround(values[i] * (1 << kCueScale));
  auto share = mpc::Share::Uninitialized(mpc::Form::kMasked, words.size(), parties);
  (parties == mpc::kTrio ? mpc::ShareConstant : mpc::checked::ShareConstant)(party, words, share);
  return std::make_shared<const mpc::Share>(std::move(share));
}

// Keys for two programs. Each key makes these two, and nothing else.
template <typename Keys>
absl::StatusOr<std::array<Keys, 2>> SplitKeys(const Keys& keys) {
  std::array<Keys, 2> split;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!keys[i]) continue;
    ASSIGN_OR_RETURN(mpc::Prg stream, mpc::Prg::Create(*keys[i]));
    for (Keys& half : split) {
      std::array<mpc::Word, mpc::Key::kBytes / sizeof(mpc::Word)> words{};
      const std::span<char> bytes(reinterpret_cast<char*>(words.data()), mpc::Key::kBytes);
      const absl::Cleanup wiper = [&] { mpc::Wipe(bytes); };
      RETURN_IF_ERROR(stream.Fill(words));
      ASSIGN_OR_RETURN(half[i], mpc::Key::FromBytes({bytes.data(), bytes.size()}));
    }
  }
  return split;
}

std::vector<SharePtr> InputsOf(const Program& program, SharesByName& shares) {
  std::vector<SharePtr> inputs;
  for (const Port& input : program.inputs) inputs.push_back(shares[input.name]);
  return inputs;
}

MaskedWord FailureOf(const JobResult& result) {
  return result.flag ? WordsOf(*result.flag).back() : MaskedWord{};
}

}  // namespace

absl::Status Generator::GoBackTo(int64_t length) {
  if (length < 0 || length > sequence_.length()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot keep ", length, " of the ", sequence_.length(), " tokens of the conversation"));
  }
  sequence_.GoBackTo(length);
  return absl::OkStatus();
}

absl::Status Generator::Begin(StepInputs inputs) {
  const proto::Generation& generation = graph_.signature().generation();
  if (inputs.source) sequence_.GoBackTo(0);
  if (generation.has_start_token() && !inputs.source && sequence_.encoded.empty()) {
    return absl::InvalidArgumentError(
        absl::StrCat("input '", graph_.signature().inputs(0).name(), "' is missing"));
  }
  if (sequence_.tokens.empty() && inputs.tokens.empty()) {
    return absl::InvalidArgumentError("the prompt is empty; give at least one token");
  }
  for (const auto* added : {&inputs.tokens, &inputs.drafts}) {
    sequence_.tokens.insert(sequence_.tokens.end(), added->begin(), added->end());
  }
  if (sequence_.length() > generation.context()) {
    return absl::InvalidArgumentError(absl::StrCat("the text has ", sequence_.length(),
                                                   " tokens, and the model's context holds ",
                                                   generation.context()));
  }
  drafts_ = std::ssize(inputs.drafts);
  step_ = std::move(inputs);
  return absl::OkStatus();
}

absl::StatusOr<Pass> Generator::Plan() {
  if (step_.source) {
    ASSIGN_OR_RETURN(const ProgramPtr encoder, planner_.PlanEncoder(*step_.source_shape));
    Pass pass{.programs = {.main = encoder}};
    for (const auto& [tensor, slot] : encoder->kept) {
      pass.sequence_bytes += tensor.secret ? encoder->slots[slot].bytes() : 0;
    }
    return pass;
  }
  // Exporters trace the decoder that follows an encoder on one token.
  if (!sequence_.encoded.empty()) most_at_once_ = 1;
  const int64_t unread = sequence_.length() - sequence_.cached(), scored = drafts_ + 1;
  while (true) {
    const bool last = unread <= std::max(most_at_once_, scored);
    const PassShape shape{.earlier = sequence_.cached(),
                          .fresh = last ? unread : std::min(most_at_once_, unread - scored),
                          .scored = last ? scored : 0,
                          .sampled = last && step_.noise};
    absl::StatusOr<PassPrograms> programs = planner_.Plan(shape, sequence_.encoded);
    if (programs.ok()) return Pass{*std::move(programs), shape, sequence_.BytesFor(shape.slots())};
    // Fewer tokens may fit a memory limit.
    if (!absl::IsInvalidArgument(programs.status()) || shape.fresh <= scored) {
      return programs.status();
    }
    most_at_once_ = shape.fresh / 2;
  }
}

SharePtr Generator::Banned(const PassShape& pass, mpc::PartyId party) const {
  const proto::Decoder& decoder = graph_.decoder();
  if (decoder.opening().empty() && decoder.suppressed().empty()) return nullptr;
  const int64_t vocabulary = graph_.signature().generation().vocabulary();
  std::vector<double> banned(pass.scored * vocabulary);
  for (int64_t row = 0; row < pass.scored; ++row) {
    const int64_t position = pass.earlier + pass.fresh - pass.scored + row;
    const proto::TokenRule& rule = position < decoder.opening_size()
                                       ? decoder.opening(static_cast<int>(position))
                                       : proto::TokenRule::default_instance();
    const std::span<double> flags(&banned[row * vocabulary], vocabulary);
    std::ranges::fill(flags, rule.only());
    for (const int64_t token : decoder.suppressed()) flags[token] = 1;
    for (const int64_t token : rule.tokens()) flags[token] = !rule.only();
  }
  return UnmaskedShare(party, parties_, banned);
}

absl::StatusOr<JobResult> Generator::RunEncoder(const Program& program, const JobContext& context) {
  sequence_.encoded_shares.clear();
  ASSIGN_OR_RETURN(JobResult result,
                   Execute(program, context, weights_, {std::exchange(step_.source, nullptr)}));
  sequence_.encoded = EncodedBy(graph_, program);
  sequence_.encoded_shares = std::move(result.kept);
  sequence_.lost = {FailureOf(result)};
  return result;
}

absl::StatusOr<JobResult> Generator::Run(const Pass& pass, JobContext context) {
  const auto& [cue_program, program] = pass.programs;
  if (!cue_program) return RunEncoder(*program, context);
  const PassShape& shape = pass.shape;
  SharesByName shares = {
      {kBlankName, ShareOf(std::vector<MaskedWord>(1), parties_)},
      {kTokensName,
       ShareOf(std::span(sequence_.tokens).subspan(shape.earlier, shape.fresh), parties_)},
      {kNoiseName, step_.noise},
      {kBannedName, Banned(shape, context.party)},
      {kLostStateName, ShareOf(std::span(sequence_.lost).last(1), parties_)}};

  ASSIGN_OR_RETURN(const auto keys, SplitKeys(context.keys));
  ASSIGN_OR_RETURN(const auto group_keys, SplitKeys(context.group_keys));
  context.keys = keys[0];
  context.group_keys = group_keys[0];
  ASSIGN_OR_RETURN(const JobResult cues,
                   Execute(*cue_program, context, weights_, InputsOf(*cue_program, shares)));
  for (size_t i = 0; i < cues.kept.size(); ++i)
    shares[cue_program->kept[i].first.name] = cues.kept[i];
  for (const Port& input : program->inputs) {
    const auto is_input = [&](const auto& cue) { return cue.first.name == input.name; };
    const auto cue = std::ranges::find_if(cue_program->kept, is_input);
    if (cue == cue_program->kept.end() || cue->first.secret) continue;
    shares[input.name] = UnmaskedShare(context.party, parties_, cue->first.values);
  }
  for (size_t i = 0; i < sequence_.encoded.size(); ++i) {
    shares[sequence_.encoded[i].name] = sequence_.encoded_shares[i];
  }
  std::vector<std::shared_ptr<mpc::Share>> caches;
  for (const proto::Cache& cache : graph_.decoder().caches()) {
    caches.push_back(sequence_.caches[caches.size()].Writable(shape.earlier, shape.slots()));
    shares[cache.input()] = caches.back();
  }

  context.keys = keys[1];
  context.group_keys = group_keys[1];
  context.writable = caches;
  ASSIGN_OR_RETURN(JobResult result,
                   Execute(*program, context, weights_, InputsOf(*program, shares)));
  for (size_t i = 0; i < caches.size(); ++i) {
    sequence_.caches[i].Append(shape.earlier, *result.kept[i]);
  }
  sequence_.lost.insert(sequence_.lost.end(), shape.fresh, FailureOf(result));
  if (shape.scored > 0) chosen_ = WordsOf(*result.kept.back());
  result.rounds += cues.rounds;
  for (const mpc::PartyId peer : mpc::EveryParty(parties_)) {
    result.bytes_sent_to[peer] += cues.bytes_sent_to[peer];
  }
  return result;
}

absl::Status Generator::Accept(int64_t drafts) {
  if (drafts < 0 || drafts >= std::ssize(chosen_)) {
    return absl::InvalidArgumentError("more drafts were accepted than were sent");
  }
  sequence_.tokens.resize(sequence_.length() - drafts_ + drafts);
  sequence_.lost.resize(sequence_.length() + 1);
  sequence_.tokens.push_back(chosen_[drafts]);
  chosen_.clear();
  drafts_ = 0;
  return absl::OkStatus();
}

}  // namespace tercet::graph
