// Several clients in one job, and several trios behind one client.
#include <numeric>

#include "client/files/npy.h"
#include "tests/integration/cluster.h"
#include "tests/integration/raw_job.h"

namespace tercet::testing {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

const ClusterOptions kFourClients = {.clients = {"bank", "insurer", "analyst", "stranger"},
                                     .limits = "running_jobs: 1"};

InferOptions Under(const JointTerms& terms, std::chrono::seconds timeout = 60s) {
  InferOptions options;
  options.joint = terms;
  options.timeout = timeout;
  return options;
}

Tensor Columns(const Tensor& table, const std::function<bool(int64_t)>& wanted) {
  std::vector<double> values;
  for (int64_t i = 0; i < table.size(); ++i) {
    if (wanted(i % table.shape()[1])) values.push_back(table.values()[i]);
  }
  const int64_t rows = table.shape()[0];
  return Tensor::Create(table.type(), {rows, std::ssize(values) / rows}, values).value();
}

JointTerms Halves() {
  return {.job = "q3",
          .parts = {{"bank", "x", 0, 2}, {"insurer", "x", 2, 4}},
          .recipients = {{"analyst", {}}}};
}

TEST(JointJobs, TwoHoldersOfColumnsGiveAThirdTheSingleClientResult) {
  Cluster cluster(kFourClients);
  const fs::path folder = fs::path(TERCET_CASES) / "models/logreg_cancer";
  ASSERT_OK(cluster.Connect("owner").Deploy("m", folder / "model.onnx").status());
  const Tensor table = files::ParseNpy(ReadText(folder / "inputs/X.npy")).value();
  const InferResult alone = cluster.Connect("analyst").Infer("m", {{"X", table}}).value();

  const std::vector<JointPart> halves = {{"bank", "X", 0, 15}, {"insurer", "", 15, 30}};
  const std::vector<JointPart> interleaved = {
      {"insurer", "X", 7, 22}, {"bank", "X", 22, 30}, {"bank", "X", 0, 7}};
  for (const std::vector<JointPart>& parts : {halves, interleaved}) {
    JointTerms terms{.job = "q3", .parts = parts, .recipients = {{"analyst", {}}}};
    std::vector<std::future<absl::StatusOr<InferResult>>> suppliers;
    for (const std::string name : {"bank", "insurer"}) {
      const Tensor own = Columns(table, [&](int64_t column) {
        return std::ranges::any_of(parts, [&](const JointPart& part) {
          return part.client == name && part.begin <= column && column < part.end;
        });
      });
      suppliers.push_back(InferLater(cluster.Connect(name), "m", {{"", own}}, Under(terms)));
      std::ranges::reverse(terms.parts);  // The same terms, in other words.
    }
    const auto joint = cluster.Connect("analyst").Infer("m", {}, Under(terms));
    ASSERT_OK(joint.status());
    ASSERT_EQ(joint->outputs.size(), 2);
    for (int i = 0; i < 2; ++i) {
      const auto values = [&](const InferResult& result) {
        return std::vector(result.outputs[i].second.values().begin(),
                           result.outputs[i].second.values().end());
      };
      EXPECT_THAT(values(*joint), ::testing::Pointwise(::testing::DoubleNear(1e-3), values(alone)));
    }
    for (auto& supplier : suppliers) {
      const InferResult result = supplier.get().value();
      EXPECT_THAT(result.outputs, ::testing::IsEmpty());
      // No more than it sent: two copies of 15 columns at 5 bytes, and four seeds.
      EXPECT_EQ(result.report.client_bytes, 2 * table.shape()[0] * 15 * 5 + 64);
    }
  }
}

TEST(JointJobs, EachRecipientGetsOnlyItsOutputs) {
  Cluster cluster(kFourClients);
  ASSERT_OK(cluster.Deploy("m", SumAndDifference()));
  const JointTerms terms{.job = "j",
                         .parts = {{"bank", "a"}, {"insurer", "b"}},
                         .recipients = {{"bank", {"sum"}}, {"insurer", {"difference"}}}};
  auto bank = InferLater(cluster.Connect("bank"), "m", {{"a", Filled(5, 3)}}, Under(terms));
  const auto insurer = cluster.Connect("insurer").Infer("m", {{"b", Filled(2, 3)}}, Under(terms));
  ASSERT_TRUE(Answers(insurer, 3));
  EXPECT_EQ(insurer->outputs.size(), 1);
  const auto banks = bank.get();
  ASSERT_TRUE(Answers(banks, 7));
  EXPECT_EQ(banks->outputs.size(), 1);
}

TEST(JointJobs, OtherTermsAndUninvitedClientsGetNothingAndDisturbNothing) {
  Cluster cluster(kFourClients);
  ASSERT_OK(cluster.Deploy("m", Scaler(2)));
  auto bank = InferLater(cluster.Connect("bank"), "m", X(1, 5, 2), Under(Halves()));
  auto analyst = InferLater(cluster.Connect("analyst"), "m", {}, Under(Halves()));
  ASSERT_TRUE(Eventually([&] { return cluster.Metric(1, "tercet_jobs_waiting") == 2; }));
  // They hold no slot, of which there is only one.
  const Client stranger = cluster.Connect("stranger");
  EXPECT_TRUE(Answers(stranger.Infer("m", X(1)), 2));

  // The library refuses this too, but the parties do not rely on it.
  const auto raw = cluster.ConnectRaw("stranger");
  auto uninvited = RawJob(*raw, "m");
  for (proto::InferRequest& request : uninvited) {
    proto::JointTerms& terms = *request.mutable_header()->mutable_joint();
    terms.set_job("q3");
    terms.add_parts()->set_client("bank");
    terms.add_recipients()->set_client("analyst");
  }
  EXPECT_TRUE(Fails(SendRaw(*raw, client::kInfer, uninvited), Code::kPermissionDenied, "stranger"));
  EXPECT_TRUE(Fails(stranger.Infer("m", {}, Under(Halves())), Code::kPermissionDenied, "stranger"));

  JointTerms self_invited = Halves();
  self_invited.recipients["stranger"] = {};
  auto intruder = InferLater(stranger, "m", {}, Under(self_invited, 1s));
  JointTerms greedy = Halves();
  greedy.recipients["insurer"] = {};
  const Client insurer = cluster.Connect("insurer");
  EXPECT_TRUE(Fails(insurer.Infer("m", X(1, 5, 2), Under(greedy, 1s)), Code::kDeadlineExceeded,
                    "'bank' (who stated other terms)"));
  EXPECT_TRUE(Fails(intruder.get(), Code::kDeadlineExceeded, "waiting for 'analyst' and 'bank'"));

  ASSERT_OK(insurer.Infer("m", X(1, 5, 2), Under(Halves())).status());
  EXPECT_TRUE(Answers(analyst.get(), 2));
  EXPECT_THAT(bank.get().value().outputs, ::testing::IsEmpty());
}

TEST(JointJobs, DifferingRowsAreRefusedToAll) {
  Cluster cluster(kFourClients);
  ASSERT_OK(cluster.Deploy("m", Scaler(2)));
  std::future<absl::StatusOr<InferResult>> calls[] = {
      InferLater(cluster.Connect("bank"), "m", X(1, 5, 2), Under(Halves())),
      InferLater(cluster.Connect("insurer"), "m", X(1, 6, 2), Under(Halves())),
      InferLater(cluster.Connect("analyst"), "m", {}, Under(Halves()))};
  for (auto& call : calls) {
    EXPECT_TRUE(
        Fails(call.get(), Code::kInvalidArgument, "'bank' sent [5, 2] and 'insurer' sent [6, 2]"));
  }
}

double JobsOn(const Cluster& cluster, int trio) {
  return cluster.Metric(3 * trio + 1, "tercet_jobs_total{action=\"infer\",outcome=\"ok\"}");
}

TEST(Trios, ShareJobsAndLargeBatchesButNotSessions) {
  Cluster cluster({.trios = 2});
  ASSERT_OK(cluster.Deploy("m", Scaler(2)));
  EXPECT_NE(cluster.ShareFiles(1)[0].filename(), cluster.ShareFiles(4)[0].filename());
  const Client client = cluster.Connect();
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(Answers(client.Infer("m", X(i)), 2 * i));
  EXPECT_EQ(JobsOn(cluster, 0), 5);

  std::vector<double> values(101 * kColumns);
  std::iota(values.begin(), values.end(), 0);
  const Tensor batch = Tensor::Create(DataType::kFloat32, {101, kColumns}, values).value();
  const Tensor doubled = client.Infer("m", {{"x", batch}}).value().outputs[0].second;
  ASSERT_EQ(doubled.shape(), batch.shape());
  for (const double value : values) {
    EXPECT_NEAR(doubled.values()[static_cast<size_t>(value)], 2 * value, 1e-3);
  }
  EXPECT_EQ(JobsOn(cluster, 0) + JobsOn(cluster, 1), 12);

  ASSERT_OK(cluster.Deploy("sum", Accumulator()));
  for (const char* id : {"a", "b", "c", "d"}) {
    InferOptions options;
    options.session = id;
    for (int step = 1; step <= 3; ++step) {
      EXPECT_TRUE(Answers(cluster.Connect().Infer("sum", X(1), options), step));
    }
  }
}

TEST(Trios, KillingAPartyUnderLoadLosesNoRequest) {
  Cluster cluster({.trios = 2});
  ASSERT_OK(cluster.Deploy("m", Scaler(2, 1)));
  const Client client = cluster.Connect();
  std::vector<std::jthread> load;
  for (const int rows : {1, 1, 64}) {
    load.emplace_back([&, rows](const std::stop_token& stop) {
      while (!stop.stop_requested()) EXPECT_TRUE(Answers(client.Infer("m", X(3, rows)), 6));
    });
  }
  ASSERT_TRUE(Eventually([&] { return JobsOn(cluster, 0) > 10; }));
  cluster.Kill(1);
  const double before = JobsOn(cluster, 1);
  ASSERT_TRUE(Eventually([&] { return JobsOn(cluster, 1) > before + 30; }));

  const absl::Status missed = cluster.Deploy("late", Scaler(5));
  EXPECT_TRUE(Fails(missed, Code::kUnavailable, "deployed to 1 of 2 trios; trio 0: party 1"));
  cluster.Start(1);
  cluster.AwaitReady();
  EXPECT_TRUE(Eventually([&] { return JobsOn(cluster, 0) > 10; }));
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(Answers(client.Infer("late", X(1)), 5));
  ASSERT_OK(cluster.Connect("owner").Undeploy("late"));
}

}  // namespace
}  // namespace tercet::testing
