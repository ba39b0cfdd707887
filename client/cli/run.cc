#include "client/cli/commands.h"
#include "client/cli/job.h"
#include "client/cli/load_model.h"
#include "client/cli/results.h"
#include "client/core/internals.h"
#include "client/local/local_trio.h"
#include "client/reports/check_inputs.h"
#include "mpc/base/status_macros.h"

namespace tercet::cli {
namespace {

constexpr char kModelName[] = "model";

struct Deployment {
  std::unique_ptr<client::LocalTrio> trio;
  Client client;
};

absl::StatusOr<Deployment> DeployLocally(const graph::Model& model, const Options& options,
                                         const CallOptions& job) {
  ASSIGN_OR_RETURN(auto trio, client::LocalTrio::Start({.threads = options.threads,
                                                        .link = options.link,
                                                        .parties = options.parties}));
  ASSIGN_OR_RETURN(const Client owner, Client::Connect(trio->config("owner")));
  DeployOptions deploy;
  deploy.stop = job.stop;
  deploy.progress = job.progress;
  RETURN_IF_ERROR(ClientInternals::Deploy(owner, kModelName, model, deploy).status());
  ASSIGN_OR_RETURN(Client client, Client::Connect(trio->config("client")));
  RETURN_IF_ERROR(client.Describe(kModelName, deploy).status());  // Connects, before any timing.
  return Deployment{std::move(trio), std::move(client)};
}

}  // namespace

absl::Status Run(const Options& options) {
  ASSIGN_OR_RETURN(const graph::Model model, LoadModel(options));
  ASSIGN_OR_RETURN(Batches batches, Batches::Open(options.inputs, InfoOf(model.graph.signature()),
                                                  options.read, /*may_split=*/true));
  ASSIGN_OR_RETURN(const ResultWriter writer,
                   ResultWriter::Open(options.write, batches.row_names()));

  std::optional<Deployment> local;  // Started only once there is a job worth running.
  const auto infer = [&](const NamedTensors& inputs,
                         const InferOptions& job) -> absl::StatusOr<client::SealedResult> {
    ASSIGN_OR_RETURN(const auto check,
                     reports::CheckInputs(model, inputs, options.fetch, options.tolerance));
    RETURN_IF_ERROR(check.verdict);
    if (!local) {
      ASSIGN_OR_RETURN(local, DeployLocally(model, options, job));
    }
    return SendRepeatedly(local->client, kModelName, inputs, job, options.repeat);
  };
  ASSIGN_OR_RETURN(auto sent, SendBatches(options, batches, infer));
  local.reset();  // A closed pipe on standard output would end this process with no clean-up.
  ASSIGN_OR_RETURN(const InferResult result, client::UnsealBatches(std::move(sent)));
  return WriteResult(options, batches, result, writer);
}

}  // namespace tercet::cli
