#include "tests/support/run_model.h"

#include "graph/analysis/reference.h"
#include "graph/compiler/compile.h"
#include "graph/model/signature.h"
#include "mpc/base/status_macros.h"
#include "tests/support/test_link.h"

namespace tercet::testing {

absl::StatusOr<PrivateRun> RunPrivately(const graph::Model& model, const NamedTensors& inputs,
                                        const std::vector<std::string>& fetch) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> bound,
                   graph::BindInputs(model.graph.signature(), inputs));
  ASSIGN_OR_RETURN(graph::PlainJob job, graph::MakePlainJob(model.graph.signature(), bound, fetch));
  job.shape.link = TestLink();
  job.shape.parties = TestParties();
  ASSIGN_OR_RETURN(const auto program, graph::Compile(model.graph, job.shape));
  ASSIGN_OR_RETURN(PrivateRun run, RunProgram(*program, model.weights, job.inputs));
  const graph::Plan& plan = program->plan;
  if (run.bytes != plan.cost.bytes || run.rounds != plan.cost.rounds ||
      run.peak_share_bytes != plan.peak_share_bytes) {
    return absl::InternalError("the job did not cost what its plan predicted");
  }
  for (const std::optional<graph::Suspect>& failure : run.failures) {
    if (!failure) continue;
    return absl::InvalidArgumentError(
        graph::CauseText(failure->cause, program->origins[failure->origin].name));
  }
  return run;
}

}  // namespace tercet::testing
