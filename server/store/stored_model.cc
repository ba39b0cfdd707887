#include "server/store/stored_model.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <algorithm>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "graph/model/overflow_tests.h"
#include "graph/model/validate.h"
#include "graph/rows/independence.h"
#include "graph/tensor/shape.h"
#include "mpc/base/status_macros.h"
#include "proto/rpc/seeds.h"
#include "server/base/digest.h"

namespace tercet::server {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::internal::WireFormatLite;
using google::protobuf::io::CodedInputStream;

constexpr int64_t kFieldsPerNode = 32;
constexpr int64_t kSpareFields = 1 << 16;

// Whether the message is well formed, and has at most `allowance` fields at all its levels. The
// schema has no cycles, which bounds the recursion.
bool CountFields(CodedInputStream& input, const Descriptor& type, int64_t& allowance) {
  while (const uint32_t tag = input.ReadTag()) {
    const auto wire_type = WireFormatLite::GetTagWireType(tag);
    if (--allowance < 0 || wire_type == WireFormatLite::WIRETYPE_START_GROUP) return false;
    const auto* field = type.FindFieldByNumber(WireFormatLite::GetTagFieldNumber(tag));
    if (field && field->message_type() && wire_type == WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      const CodedInputStream::Limit outer = input.ReadLengthAndPushLimit();
      if (!CountFields(input, *field->message_type(), allowance)) return false;
      input.PopLimit(outer);
    } else if (!WireFormatLite::SkipField(&input, tag)) {
      return false;
    }
  }
  return true;
}

}  // namespace

absl::Status ParseGraph(const std::string& bytes, const proto::Limits& limits,
                        proto::Graph& graph) {
  CodedInputStream input(reinterpret_cast<const uint8_t*>(bytes.data()),
                         static_cast<int>(bytes.size()));
  int64_t allowance = kFieldsPerNode * limits.nodes() + kSpareFields;
  if (CountFields(input, *proto::Graph::descriptor(), allowance) && graph.ParseFromString(bytes)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError(allowance < 0
                                        ? "the graph has more parts than limits.nodes allows"
                                        : "the uploaded graph is malformed");
}

absl::StatusOr<mpc::ShareReader> ReaderFor(mpc::PartyId party, int parties,
                                           const proto::Seeds& seeds) {
  mpc::Seeds keys;
  for (int mask = 0; mask < mpc::kMostSeeds; ++mask) {
    const std::string& seed = proto::SeedOf(seeds, mask);
    const bool held = mpc::HoldsSeed(party, parties, mask);
    if (seed.size() != (held ? mpc::Key::kBytes : 0)) {
      return absl::InvalidArgumentError(
          absl::StrCat("party ", party, " was sent another party's seeds; check that the client's ",
                       "config lists all ", parties, " parties, in order"));
    }
    if (held) {
      ASSIGN_OR_RETURN(keys[mask], mpc::Key::FromBytes(seed));
    }
  }
  return mpc::ShareReader::Create(party, parties, keys);
}

absl::StatusOr<std::shared_ptr<StoredModel>> StoredModel::Create(proto::SharesHeader header,
                                                                 const proto::Limits& limits,
                                                                 Budget& memory) {
  std::shared_ptr<StoredModel> model(new StoredModel(std::move(header)));
  const proto::Graph& graph = model->header_.graph();
  if (graph.nodes_size() > limits.nodes()) {
    return absl::InvalidArgumentError(absl::StrCat("the model has ", graph.nodes_size(),
                                                   " nodes; limits.nodes allows ", limits.nodes()));
  }
  RETURN_IF_ERROR(graph::ValidateGraph(graph));
  model->signature_ = graph::ProvedSignature(graph);
  if (!model->header_.version_spans_trios()) {
    ASSIGN_OR_RETURN(model->graph_digest_, DigestOf({graph.SerializeAsString()}));
  }

  auto bytes = static_cast<int64_t>(graph.SpaceUsedLong() + model->signature_.SpaceUsedLong());
  for (const proto::Weight& weight : graph.weights()) {
    const int64_t size = graph::ElementCount({weight.dims().begin(), weight.dims().end()});
    model->weight_sizes_.push_back(size);
    bytes += graph::Slot{graph::WeightForm(size), size, model->parties()}.bytes();
  }
  std::optional<Lease> reserved = memory.Reserve(bytes);
  if (!reserved) {
    return absl::Status(
        bytes > memory.limit() ? absl::StatusCode::kInvalidArgument
                               : absl::StatusCode::kResourceExhausted,
        absl::StrCat("the model needs ", bytes, " bytes of memory, and other models hold ",
                     memory.used(), " of the ", memory.limit(), " of limits.model_memory_bytes"));
  }
  model->memory_ = *std::move(reserved);
  return model;
}

absl::Status StoredModel::ReadWeights(const mpc::ByteSource& source) {
  ASSIGN_OR_RETURN(mpc::ShareReader reader, ReaderFor(header_.party(), parties(), header_.seeds()));
  for (const int64_t size : weight_sizes_) {
    ASSIGN_OR_RETURN(weights_.emplace_back(),
                     reader.Read(size, graph::kWeightBits, graph::WeightForm(size), source));
  }
  return absl::OkStatus();
}

bool StoredModel::MayQuery(const std::string& identity) const {
  return identity == header_.owner() || header_.allow().empty() ||
         std::ranges::find(header_.allow(), identity) != header_.allow().end();
}

proto::ModelDescription StoredModel::Describe() const {
  proto::ModelDescription description;
  description.set_name(header_.name());
  description.set_owner(header_.owner());
  description.set_upload_id(header_.upload_id());
  description.set_parameters(graph::ParameterCount(header_.graph()));
  description.set_tests_overflow(graph::OverflowTestsOf(header_.graph()) !=
                                 graph::OverflowTests::kNone);
  description.set_graph_digest(graph_digest_);
  *description.mutable_signature() = signature();
  return description;
}

}  // namespace tercet::server
