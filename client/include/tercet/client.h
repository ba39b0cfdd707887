// Public API: sharing models with the three parties, or four, and querying them.
//
// Errors, for every call:
//   InvalidArgument     The config, model or input was refused. The message names the remedy.
//   NotFound            No such model, or a session that the parties no longer hold.
//   AlreadyExists       The model's name is taken, and `replace` is not set.
//   PermissionDenied    A party does not know this identity, or does not let it do this.
//   Unavailable         The party that the message names is unreachable. A retry may help.
//   ResourceExhausted   The parties are busy, or a disk is full. A retry may help.
//   DeadlineExceeded, Cancelled
//   DataLoss            A party's stored shares are damaged. The owner must deploy again.
//   FailedPrecondition  The parties disagree, on a model's version for example.
//   Unauthenticated     With four parties: a check failed, so one may be cheating. It is never
//                       retried. Tell the operators.
#pragma once

#include <array>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "tercet/model_options.h"
#include "tercet/tensor.h"

namespace tercet {

struct TensorInfo {
  std::string name;
  // Empty for an output whose type the model does not declare.
  std::optional<DataType> type;
  // Empty if the rank is not declared. An axis of any size is -1.
  std::optional<Shape> shape;
  // By axis: the name of an axis of any size, such as "batch", or "".
  std::vector<std::string> axis_names;
  // Of an input, if ModelOptions::column_names gave them.
  std::vector<std::string> column_names;
  // Whether an input may hold NaN, or kMissingString.
  bool takes_missing = false;
};

// What a model's owner chose to give away, beyond its inputs and outputs.
struct ModelPolicy {
  // The identities that may query it besides its owner. Empty allows every client.
  std::vector<std::string> allow;
  // The outputs that `reveal_label` reduced to their labels.
  std::vector<std::string> labels;
};

// Of a model that was deployed to generate tokens: see tercet/generation.h.
struct GenerationInfo {
  int64_t vocabulary = 0;
  int64_t context = 0;  // The most tokens that it reads.
  std::vector<int64_t> end_tokens;
  bool sampling = false;  // Whether its owner allows a temperature.
};

struct ModelInfo {
  std::string name;
  std::string owner;
  // New with every deploy, and the same on all its trios. Release 0.1.0 gave each trio its own.
  std::string version;
  int64_t parameters = 0;
  // What a job supplies and may fetch. State is in neither.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  // Axis 0 of every input and output counts rows that do not affect each other.
  bool rows_independent = false;
  bool has_state = false;
  // Not OK if the model is listed but cannot be served.
  absl::Status health;
  // Only for the model's owner.
  std::optional<ModelPolicy> policy;
  // Sentences to show to the user. From Deploy, they say how its policy and outputs reveal more
  // than those before, and which fitted numbers the parties can see.
  std::vector<std::string> warnings;
  std::optional<GenerationInfo> generation;
};

struct Progress {
  enum Phase { kUploading, kWaiting, kComputing };

  Phase phase = kUploading;
  double fraction = 0;  // Of this phase, from 0 to 1.
};

struct CallOptions {
  // No deadline if empty. A party that is lost fails the call within seconds regardless.
  std::optional<std::chrono::duration<double>> timeout;
  // Cancels the call from another thread.
  std::stop_token stop;
  // Called now and then during long calls, never twice at once, but maybe on another thread.
  std::function<void(const Progress&)> progress;
};

struct DeployOptions : CallOptions {
  // Replace this owner's model of the same name. Running jobs finish on the old one.
  bool replace = false;
  // The identities that may query the model, besides its owner, as the parties' configs name
  // them. If empty, a new model is open to every client, and a replaced one keeps its list.
  std::vector<std::string> allow;
  // Lift the list that a replaced model would keep.
  bool allow_all = false;
};

// What one client contributes to a joint job.
struct JointPart {
  std::string client;
  // May be empty if the model has one input.
  std::string input;
  // The columns [begin, end) of the input's last axis. Both 0 for the whole input.
  int64_t begin = 0;
  int64_t end = 0;
};

// Every supplier and recipient calls Infer with the same terms, and its own parts as `inputs`: by
// input name, with its columns of that input side by side in ascending order.
struct JointTerms {
  // Any name that the participants agree on.
  std::string job;
  std::vector<JointPart> parts;
  // By client, the outputs that it receives. An empty list stands for all but a gradient.
  std::map<std::string, std::vector<std::string>> recipients;
  // By output, the largest shape that it may have, in place of the one that the model lists.
  std::map<std::string, Shape> shapes;
};

struct InferOptions : CallOptions {
  // The outputs to compute; empty for all.
  std::vector<std::string> fetch;
  // Keeps the model's state between this client's jobs that name the same session.
  std::string session;
  // Use the session's state without advancing it.
  bool read_only = false;
  std::optional<JointTerms> joint;
  // Return the rows that did not overflow, and list the others in InferResult::overflows.
  bool keep_good_rows = false;
  // Run only on this ModelInfo::version; empty for the current one.
  std::string version;
};

struct NodeReport {
  std::string name;
  std::string op;
  double seconds = 0;
  int64_t bytes = 0;
  int64_t rounds = 0;
};

struct Report {
  double seconds = 0;            // From sharing the inputs to holding the outputs.
  int64_t bytes = 0;             // Payload between parties, all links and directions summed.
  int64_t client_bytes = 0;      // Payload to and from the client.
  int64_t rounds = 0;            // Exchanges between the evaluators that followed one another.
  int64_t peak_share_bytes = 0;  // Most share memory, weights aside, at any one party.
  std::vector<NodeReport> nodes;
};

struct RowOverflow {
  int64_t row = 0;  // Along axis 0, from 0; -1 for the whole job.
  // Names the input or the first node that overflowed, and what mends it. A joint job names no
  // node.
  std::string message;
};

// An output of a joint job, and who got it.
struct Delivery {
  std::string client;
  TensorInfo output;
};

struct InferResult {
  // In the model's order.
  std::vector<std::pair<std::string, Tensor>> outputs;
  Report report;
  // How many jobs have advanced the session, this one included. A job that fails is not counted,
  // unless it failed by overflowing, which the parties cannot tell.
  int64_t session_steps = 0;
  // Only with `keep_good_rows`, by ascending row. Those rows of the outputs hold zeros.
  std::vector<RowOverflow> overflows;
  // Of the model that computed all the rows.
  std::string version;
  // In a joint job: all outputs that it released, to anyone.
  std::vector<Delivery> deliveries;
  // Sentences to show to the user, such as that a model with state ran without a session.
  std::vector<std::string> warnings;
  // In a joint job: the bits that each recipient got beside its deliveries. They say whether each
  // row overflowed, or the job as a whole.
  int64_t overflow_bits = 0;
};

struct PartyStatus {
  std::string address;
  // OK if the party answers, is connected to all its peers and is not shutting down.
  absl::Status ready;
  std::string version;
  int64_t models = 0;
  int64_t running_jobs = 0;
  int64_t waiting_jobs = 0;
  // What needs an operator though the party may be ready, such as a damaged model. Party 1's
  // also has the models that this identity sees in another version on another trio.
  std::vector<std::string> damage;
  // At party 2, which chooses it: the link that jobs are planned for, as in "10ms,1Gbit".
  std::string link;
};

using TrioStatus = std::array<PartyStatus, 3>;
// Of three parties or of four.
using GroupStatus = std::vector<PartyStatus>;

// Thread-safe and cheap to copy; copies share their connections. Where the config lists several
// trios, models go to all of them, and jobs are spread over the ready ones.
class Client {
 public:
  // Reads a client.pbtxt. Connections are made on first use, and remade when they break.
  static absl::StatusOr<Client> Connect(const std::filesystem::path& config_file);

  // This identity's name, as its config gives it.
  const std::string& name() const;

  // Shares the model afresh with each trio in turn. An upload is never repeated.
  //
  // All or nothing within each trio, but not across them: the error names every trio that was
  // missed, and the others keep the new version. If party 1 is lost, or the call is cancelled or
  // runs out of time, the deploy may still have taken place; Describe tells. Replacing a model
  // loses its sessions. A name in `allow` that a party does not know is refused. Four parties each
  // commit for themselves, so a deploy that fails at its very end has to be repeated with
  // `replace`.
  absl::StatusOr<ModelInfo> Deploy(const std::string& name, const std::filesystem::path& onnx_file,
                                   const ModelOptions& model_options = {},
                                   const DeployOptions& options = {}) const;
  // Removes the model and its list of clients from each trio; NotFound only if none had it. Running
  // jobs finish. Safe to repeat.
  absl::Status Undeploy(const std::string& name, const CallOptions& options = {}) const;

  // As the first trio that can serve the model has it. It may be replaced at any moment after;
  // InferOptions::version holds a job to what was seen.
  absl::StatusOr<ModelInfo> Describe(const std::string& name,
                                     const CallOptions& options = {}) const;
  // The models that this identity owns or may query, by name. Fails only if no trio answers.
  absl::StatusOr<std::vector<ModelInfo>> Models(const CallOptions& options = {}) const;

  // Runs the model on secret shares of `inputs`. Results are in fixed point and rounded at random,
  // so two calls may differ in the last bits.
  //
  // Versions. One version computes all the rows, also where they are split over trios. A job
  // follows a model that was replaced, unless it is joint (InvalidArgument), names a version, or
  // advances a session under other input ranges (both FailedPrecondition). With four parties it
  // follows only a model of the same signature.
  //
  // Retries, each with fresh shares. A job is repeated once on new connections if the old ones
  // turn out broken, and then on each other trio. A session's job stays on one trio, and a joint
  // job is never repeated. Nothing waits for a party to come back.
  //
  // Overflow. InvalidArgument names the rows in which an input or a hidden value left its format.
  // So that no party can tell, it comes only after the job has run to its end, with stand-ins for
  // rows that do not fit. Only a joint job or a session's step refuses such an input unsent. What
  // the caller does about the error may still show, and the client is not constant-time.
  //
  // Sessions. A job that fails leaves the state as it was, except with the code Unknown, which
  // means that a party was lost while it committed; a read-only job then tells, by session_steps.
  // Without a session, a model with state starts from zeros, keeps nothing and adds a warning.
  absl::StatusOr<InferResult> Infer(const std::string& model, const NamedTensors& inputs,
                                    const InferOptions& options = {}) const;
  // Frees a session's state, or forgets a lost one, so that its id starts afresh. Waits for the
  // session's running jobs. Safe to repeat: an id that is not in use is no error.
  absl::Status EndSession(const std::string& model, const std::string& session,
                          const CallOptions& options = {}) const;

  // By group. Never fails: a party that does not answer, within 5 s by default, is not ready.
  std::vector<GroupStatus> StatusOfGroups(const CallOptions& options = {}) const;
  // The same for parties 0 to 2. If a fourth is not ready, neither is party 1.
  std::vector<TrioStatus> Status(const CallOptions& options = {}) const;

 private:
  friend struct ClientInternals;
  class Impl;

  explicit Client(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

  std::shared_ptr<Impl> impl_;
};

}  // namespace tercet
