// A whole job, by three threads whose frames pass through memory.
#include "server/jobs/job.h"

#include <gmock/gmock.h>

#include <deque>
#include <future>

#include "mpc/base/status_macros.h"
#include "tests/integration/models.h"

namespace tercet::server {
namespace {

using ::testing::DoubleNear;
using ::testing::Each;
using ::testing::HasSubstr;

// One direction of a stream.
struct Pipe {
  absl::Mutex mutex;
  absl::CondVar changed;
  std::deque<proto::PeerFrame> frames;
  int sent = 0;
  bool broken = false;
};

class PipeStream : public PeerStream {
 public:
  PipeStream(Pipe& in, Pipe& out) : in_(in), out_(out) {}
  ~PipeStream() override {
    const absl::MutexLock lock(&out_.mutex);
    out_.broken = true;
  }

  absl::Status Send(proto::PeerFrame frame, const Check&) override {
    const absl::MutexLock lock(&out_.mutex);
    out_.frames.push_back(std::move(frame));
    ++out_.sent;
    out_.changed.Signal();
    return absl::OkStatus();
  }
  absl::StatusOr<proto::PeerFrame> Receive(const Check& check) override {
    const absl::MutexLock lock(&in_.mutex);
    RETURN_IF_ERROR(Await(
        in_.changed, in_.mutex, [&] { return in_.broken || !in_.frames.empty(); }, check));
    if (in_.frames.empty()) return absl::AbortedError("the peer left");
    proto::PeerFrame frame = std::move(in_.frames.front());
    in_.frames.pop_front();
    return frame;
  }
  absl::Status Poll() override { return absl::OkStatus(); }
  absl::Status Close(const Check&) override { return absl::OkStatus(); }

 private:
  Pipe& in_;
  Pipe& out_;
};

// Tensors of one encoding, as an owner or client sends them.
struct Sent {
  Sent(const std::vector<Tensor>& tensors, const proto::Encoding& encoding, int bits) {
    mpc::Splitter splitter = mpc::Splitter::Create(mpc::kTrio).value();
    for (const Tensor& tensor : tensors) {
      std::vector<mpc::Word> words(tensor.size());
      EXPECT_TRUE(graph::Encode(tensor.values(), graph::FromProto(encoding), "", words).ok());
      masked += splitter.Mask(words, bits).value();
    }
    for (const mpc::PartyId holder : {mpc::kDealer, mpc::kFirstEvaluator}) {
      seeds[holder].set_seed1(std::string(splitter.SeedsOf(holder)[0]->ExposeSecret()));
    }
    for (const mpc::PartyId holder : {mpc::kDealer, mpc::kSecondEvaluator}) {
      seeds[holder].set_seed2(std::string(splitter.SeedsOf(holder)[1]->ExposeSecret()));
    }
  }

  std::string masked;
  mpc::PerParty<proto::Seeds> seeds;
};

class InProcessJob : public ::testing::Test {
 protected:
  struct Parts {
    const proto::Limits limits = DefaultLimits();
    Budget memory{1 << 20};
    Sessions sessions{"", limits};
    PlanCache plans{limits.plan_bytes()};
    JobQueue queue;
    mpc::ThreadPool threads{1};
    Metrics metrics;
    Job job;
    TrioTerms terms{.protocol = graph::kNewestRevision, .capacity = {.running_jobs = 1}};
  };

  // y = 2x for one row of threes.
  InProcessJob() {
    const graph::Model model = testing::Scaler(2, /*relus=*/1);
    const proto::Encoding& input = model.graph.signature().inputs(0).encoding();
    const Sent weights(model.weights, model.graph.weights(0).encoding(), graph::kWeightBits);
    const Sent x({testing::Filled(3)}, input, input.width());
    for (const mpc::PartyId party : mpc::EveryParty(mpc::kTrio)) {
      Parts& parts = parties_[party];
      proto::SharesHeader header;
      header.set_party(party);
      *header.mutable_graph() = model.graph;
      *header.mutable_seeds() = weights.seeds[party];
      const auto stored = StoredModel::Create(header, parts.limits, parts.memory).value();
      std::string_view unread = weights.masked;
      const auto read = [&](std::span<char> out) {
        unread.remove_prefix(unread.copy(out.data(), out.size()));
        return absl::OkStatus();
      };
      EXPECT_EQ(stored->ReadWeights(read), absl::OkStatus());

      const auto submission = std::make_shared<Submission>();
      submission->contributions = AllInputs(stored->signature());
      submission->header.add_shapes()->add_dims(1);
      submission->header.mutable_shapes(0)->add_dims(testing::kColumns);
      *submission->header.mutable_seeds() = x.seeds[party];
      if (party != mpc::kDealer) submission->masked = x.masked;
      parts.job = {.model = stored, .submissions = {submission}};
    }
  }

  std::array<absl::StatusOr<JobOutcome>, mpc::kTrio> Run() {
    mpc::PerParty<mpc::PerParty<Pipe>> pipes;  // By receiver and sender.
    const auto run = [&](mpc::PartyId party) {
      JobLink::Streams streams;
      for (const mpc::PartyId peer : mpc::EveryParty(mpc::kTrio)) {
        streams[peer] = std::make_unique<PipeStream>(pipes[party][peer], pipes[peer][party]);
      }
      Parts& own = parties_[party];
      JobLink link(party, own.terms, std::move(streams), nullptr, absl::OkStatus);
      return RunJob({own.sessions, own.plans, own.queue, own.threads, own.memory, own.metrics},
                    own.job, link);
    };
    auto dealer = std::async(std::launch::async, run, mpc::kDealer);
    auto first = std::async(std::launch::async, run, mpc::kFirstEvaluator);
    auto second = std::async(std::launch::async, run, mpc::kSecondEvaluator);
    dealer.wait();
    dealers_messages_ = pipes[mpc::kSecondEvaluator][mpc::kDealer].sent;
    return {dealer.get(), first.get(), second.get()};
  }

  std::array<Parts, mpc::kTrio> parties_;
  int dealers_messages_ = 0;
};

TEST_F(InProcessJob, GivesTheAnswerAndReturnsItsTurn) {
  const auto outcomes = Run();
  for (const mpc::PartyId party : mpc::EveryParty(mpc::kTrio)) {
    ASSERT_EQ(outcomes[party].status(), absl::OkStatus());
    EXPECT_EQ(parties_[party].queue.load().running_jobs, 0);
  }
  const graph::Port& y = outcomes[mpc::kLeader]->program->outputs[0];
  const auto integers = mpc::Combine(outcomes[mpc::kFirstEvaluator]->result.pieces[0],
                                     outcomes[mpc::kSecondEvaluator]->result.pieces[0],
                                     testing::kColumns, y.encoding.width);
  const Tensor answer = graph::Decode(integers.value(), y.encoding, y.type, y.shape, "y").value();
  EXPECT_THAT(std::vector(answer.values().begin(), answer.values().end()),
              Each(DoubleNear(6, 1e-3)));
}

// Frames that are left for the transport to gather can be held up until the next heartbeat.
TEST_F(InProcessJob, ASmallJobsDealerSendsOneMessage) {
  ASSERT_EQ(Run()[mpc::kSecondEvaluator].status(), absl::OkStatus());
  EXPECT_EQ(dealers_messages_, 1);
}

TEST_F(InProcessJob, DoesNotRunWhileOnePartyAssumesAnotherProtocol) {
  ++parties_[mpc::kDealer].terms.protocol;
  const auto outcomes = Run();
  EXPECT_THAT(outcomes[mpc::kDealer].status().ToString(), HasSubstr("settled on a protocol"));
  for (const auto& outcome : outcomes) EXPECT_FALSE(outcome.ok());
}

TEST_F(InProcessJob, AFailedAllocationFailsOnlyTheJob) {
  Job& job = parties_[mpc::kLeader].job;
  job.approve = [](const graph::Program&) -> absl::Status { throw std::bad_alloc(); };
  EXPECT_TRUE(absl::IsResourceExhausted(Run()[mpc::kLeader].status()));
  job.approve = nullptr;
  EXPECT_EQ(Run()[mpc::kLeader].status(), absl::OkStatus());
}

}  // namespace
}  // namespace tercet::server
