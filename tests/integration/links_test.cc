// Deployed parties agree on a link, and compute by its plans.
#include "graph/compiler/compile.h"
#include "tests/integration/cluster.h"
#include "tests/support/test_link.h"

namespace tercet::testing {
namespace {

using namespace std::chrono_literals;

// Its sigmoids are trees, whose keys go to both evaluators in many frames.
graph::Model Sigmoids() {
  graph::Model model = Scaler(2);
  proto::Node& node = *model.graph.add_nodes();
  proto::Output& output = *model.graph.mutable_signature()->mutable_outputs(0);
  node.set_name("sigmoid");
  node.set_op("Sigmoid");
  node.add_inputs(output.source());
  node.add_outputs("probability");
  output.set_source("probability");
  return model;
}

void ExpectPlanFor(const Cluster& cluster, const graph::Model& model, int64_t rows, double answer,
                   const graph::LinkProfile& link) {
  ASSERT_OK(cluster.Replace("m", model));
  const auto result = cluster.Connect().Infer("m", X(1, rows));
  ASSERT_OK(result.status());
  for (const double value : result->outputs.begin()->second.values())
    ASSERT_NEAR(value, answer, 2e-4);
  const graph::Cost planned =
      graph::Compile(model.graph, {.inputs = {{rows, kColumns}}, .link = link}).value()->plan.cost;
  EXPECT_EQ(result->report.bytes, planned.bytes);
  EXPECT_EQ(result->report.rounds, planned.rounds);
  EXPECT_EQ(cluster.Connect().Status()[0][2].link, graph::LinkText(link));
}

TEST(Links, TheSlowestThatAnyPartySetsHolds) {
  Cluster cluster({.link = "1ms,10Gbit"});
  cluster.EditConfig(0, "1ms,10Gbit", "10 ms, 1 Gbit/s");
  cluster.RestartAll();
  ExpectPlanFor(cluster, Scaler(2, 1), 1, 2, kSlowLink);
  ExpectPlanFor(cluster, Scaler(2, 3), 3000, 2, kSlowLink);
  ExpectPlanFor(cluster, Sigmoids(), 1, 0.880797, kSlowLink);
  ExpectPlanFor(cluster, Sigmoids(), 500, 0.880797, kSlowLink);
}

// No load makes a delay shorter, and the slowest class has no upper end.
TEST(Links, WithoutASettingThePartiesMeasureTheirs) {
  Cluster cluster({.relayed = true, .link = "", .start = false});
  cluster.network().SetDelay(30ms);
  cluster.RestartAll();
  ExpectPlanFor(cluster, Sigmoids(), 2, 0.880797, graph::LinkClassOf(0.03));
}

TEST(Links, AKilledPartyIsNamedWhileTreesAreDealt) {
  for (const int victim : mpc::EveryParty(mpc::kTrio)) {
    Cluster cluster({.relayed = true, .link = "10ms,1Gbit"});
    ASSERT_OK(cluster.Deploy("m", Sigmoids()));
    const Client client = cluster.Connect();
    cluster.network().SetDelay(100ms);
    auto job = InferLater(client, "m", X(1, 500));
    ASSERT_TRUE(Eventually([&] { return cluster.Metric(1, "tercet_jobs_running") == 1; }));
    cluster.Kill(victim);
    ASSERT_EQ(job.wait_for(15s), std::future_status::ready);
    EXPECT_TRUE(Fails(job.get(), Code::kUnavailable, "party " + std::to_string(victim)));
  }
}

}  // namespace
}  // namespace tercet::testing
