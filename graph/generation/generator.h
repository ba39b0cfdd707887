// One party's side of a job that generates: the passes of each step, and the shares between them.
#pragma once

#include <optional>

#include "graph/generation/sequence.h"

namespace tercet::graph {

// What a client adds in one step.
struct StepInputs {
  // The encoder's input, if there is a new one.
  std::optional<Shape> source_shape;
  SharePtr source;
  std::vector<MaskedWord> tokens;
  std::vector<MaskedWord> drafts;
  SharePtr noise;  // Null for the likeliest tokens.
};

struct Pass {
  PassPrograms programs;  // The encoder's has no cues.
  PassShape shape;

  // What the sequence holds once it has run.
  int64_t sequence_bytes = 0;
};

// A step is Begin, then Plan and Run for as long as it is `busy`, then Accept. Every party must
// make the same calls. After an error the object is of no more use.
class Generator {
 public:
  // The graph must have passed ValidateGraph, and outlive this, as must the weights.
  Generator(const proto::Graph& graph, std::span<const mpc::Share> weights, JobShape terms,
            PartCompiler compile, Sequence sequence)
      : graph_(graph),
        weights_(weights),
        parties_(terms.parties),
        planner_(graph, std::move(terms), std::move(compile)),
        sequence_(std::move(sequence)) {}

  const Sequence& sequence() const { return sequence_; }
  // With the first of the step's tokens, and no draft.
  int64_t length_after_step() const { return sequence_.length() - drafts_ + 1; }

  absl::Status GoBackTo(int64_t length);
  absl::Status Begin(StepInputs inputs);
  bool busy() const { return step_.source || sequence_.cached() < sequence_.length(); }
  absl::StatusOr<Pass> Plan();
  // The result is the main program's, with the cues' traffic added.
  absl::StatusOr<JobResult> Run(const Pass& pass, JobContext context);
  // Keeps that many drafts, and the token that was chosen after them.
  absl::Status Accept(int64_t drafts);

 private:
  absl::StatusOr<JobResult> RunEncoder(const Program& program, const JobContext& context);
  SharePtr Banned(const PassShape& pass, mpc::PartyId party) const;

  const proto::Graph& graph_;
  const std::span<const mpc::Share> weights_;
  const int parties_;
  PassPlanner planner_;
  Sequence sequence_;
  StepInputs step_;
  int64_t drafts_ = 0;
  std::vector<MaskedWord> chosen_;
  // A vocabulary's one-hot rows for more would take hundreds of megabytes.
  int64_t most_at_once_ = 64;
};

}  // namespace tercet::graph
