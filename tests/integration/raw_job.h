// Requests built by hand, as a faulty client or owner would send them.
#pragma once

#include <array>

#include "client/core/masking.h"
#include "client/core/trio_call.h"
#include "graph/model/model.h"
#include "graph/program/program.h"
#include "proto/identity/names.h"
#include "tests/integration/models.h"

namespace tercet::testing {

inline const client::CallLimits kPatient{CallOptions()};

// What each party is rightly sent for one row of ones through a Scaler.
inline std::array<proto::InferRequest, 3> RawJob(client::Trio& trio, const std::string& name) {
  const client::Trio::Description model = trio.Describe(name, kPatient).value();
  const graph::Encoding encoding = graph::FromProto(model->signature().inputs(0).encoding());
  const client::Plaintext input[] = {{Filled(1), encoding, encoding.width, "x"}};
  client::Masker masker = client::Masker::Create(input, mpc::kTrio).value();
  const std::string masked = masker.Next().value();
  const std::string id = proto::RandomId().value();
  std::array<proto::InferRequest, 3> requests;
  for (int party = 0; party < 3; ++party) {
    proto::InferHeader& header = *requests[party].mutable_header();
    header.set_job_id(id);
    header.set_model(name);
    header.set_upload_id(model->upload_id());
    header.add_shapes()->add_dims(1);
    header.mutable_shapes(0)->add_dims(kColumns);
    *header.mutable_seeds() = masker.SeedsFor(party);
    if (party != mpc::kDealer) requests[party].set_data(masked);
  }
  return requests;
}

// The same for the deploy of a model whose weights fit one message.
inline std::array<proto::DeployRequest, 3> RawDeploy(const std::string& name,
                                                     const graph::Model& model) {
  std::vector<client::Plaintext> weights;
  for (const proto::Weight& weight : model.graph.weights()) {
    weights.push_back(
        {model.weights[weights.size()], graph::FromProto(weight.encoding()), graph::kWeightBits});
  }
  client::Masker masker = client::Masker::Create(weights, mpc::kTrio).value();
  const std::string masked = masker.Next().value();
  const std::string graph = model.graph.SerializeAsString();
  const std::string id = proto::RandomId().value();
  std::array<proto::DeployRequest, 3> requests;
  for (int party = 0; party < 3; ++party) {
    proto::DeployHeader& header = *requests[party].mutable_header();
    header.set_upload_id(id);
    header.set_name(name);
    header.set_graph_bytes(std::ssize(graph));
    *header.mutable_seeds() = masker.SeedsFor(party);
    requests[party].set_data(party == mpc::kDealer ? graph : graph + masked);
  }
  return requests;
}

template <typename Request>
absl::Status SendRaw(client::Trio& trio, const char* method, const std::array<Request, 3>& requests,
                     std::initializer_list<int> parties = {0, 1, 2}) {
  client::TrioCall call(trio, method, kPatient, nullptr);
  for (const int party : parties) RETURN_IF_ERROR(call.Send(party, requests[party]));
  return call.Finish();
}

}  // namespace tercet::testing
