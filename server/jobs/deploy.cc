#include "server/jobs/deploy.h"

#include "absl/strings/escaping.h"
#include "proto/identity/names.h"
#include "server/base/digest.h"
#include "server/jobs/party_state.h"
#include "server/jobs/policy.h"
#include "server/peers/handshake.h"
#include "server/store/share_file.h"

namespace tercet::server {
namespace {

using DeployUpload = Upload<proto::DeployRequest, proto::DeployResponse>;

absl::Status CheckHeader(const PartyState& party, const proto::DeployHeader& header) {
  if (header.upload_id().size() != proto::kIdBytes) {
    return absl::InvalidArgumentError("bad upload id");
  }
  RETURN_IF_ERROR(CheckAllowed(header, party.roster));
  const int64_t most = std::min<int64_t>(party.limits().graph_bytes(), INT32_MAX / 2);
  if (header.graph_bytes() <= 0 || header.graph_bytes() > most) {
    return absl::InvalidArgumentError(absl::StrCat("the graph takes ", header.graph_bytes(),
                                                   " bytes without its weights, and ",
                                                   "limits.graph_bytes allows ", most));
  }
  return ReaderFor(party.index(), party.parties(), header.seeds()).status();
}

// A digest, so that no owner can give another graph a version that a supplier has pinned.
absl::Status SetVersion(const proto::DeployHeader& header, const std::string& graph,
                        proto::SharesHeader& stored) {
  const bool spans_trios = !header.deploy_id().empty();
  ASSIGN_OR_RETURN(const std::string digest,
                   DigestOf({spans_trios ? header.deploy_id() : header.upload_id(), graph}));
  stored.set_version(digest.substr(0, proto::kIdBytes));
  stored.set_version_spans_trios(spans_trios);
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<StoredModel>> ReceiveGraph(PartyState& party,
                                                          const proto::DeployHeader& header,
                                                          const Caller& owner, DeployUpload& upload,
                                                          Claims& claims) {
  ASSIGN_OR_RETURN(const std::vector<std::string> allowed, AllowedAfter(header, party.store));
  ASSIGN_OR_RETURN(const Lease buffer, party.buffers.Reserve(owner.name, header.graph_bytes()));
  ASSIGN_OR_RETURN(const std::string graph, upload.ReadString(header.graph_bytes()));
  proto::DeployHeader common = header;
  common.clear_seeds();
  *common.mutable_allow() = {allowed.begin(), allowed.end()};
  ASSIGN_OR_RETURN(claims.request, DigestOf({common.SerializeAsString(), graph}));

  proto::SharesHeader stored;
  stored.set_party(party.index());
  if (party.parties() != mpc::kTrio) stored.set_parties(party.parties());
  stored.set_upload_id(header.upload_id());
  stored.set_name(header.name());
  stored.set_owner(owner.name);
  *stored.mutable_allow() = common.allow();
  RETURN_IF_ERROR(SetVersion(header, graph, stored));
  *stored.mutable_seeds() = header.seeds();
  RETURN_IF_ERROR(ParseGraph(graph, party.limits(), *stored.mutable_graph()));
  return StoredModel::Create(std::move(stored), party.limits(), party.store.memory());
}

// Into memory and onto the disk in one pass. Returns the digest of the masked weights.
absl::StatusOr<std::string> ReceiveWeights(const std::filesystem::path& path, DeployUpload& upload,
                                           StoredModel& model) {
  ASSIGN_OR_RETURN(ShareFileWriter file, ShareFileWriter::Create(path, model.header()));
  RETURN_IF_ERROR(model.ReadWeights([&](std::span<char> out) {
    char* next = out.data();
    RETURN_IF_ERROR(upload.Consume(out.size(), [&](std::string_view piece) {
      next += piece.copy(next, piece.size());
      return absl::OkStatus();
    }));
    return file.Append({out.data(), out.size()});
  }));
  RETURN_IF_ERROR(upload.CheckEnd());
  return file.Finish();
}

absl::Status Commit(PartyState& party, const StoredModel& model, const proto::DeployHeader& header,
                    const Claims& claims, JobLink& link) {
  ASSIGN_OR_RETURN(const Agreement agreement, ExchangeHellos(link, claims));
  proto::Start start;
  if (party.leads()) {
    ASSIGN_OR_RETURN(*start.mutable_committed(),
                     party.models.Commit(model, header, agreement.generation));
    // It is decided, and a peer that misses this finds it in the catalog.
    ShareStart(link, start).IgnoreError();
  } else {
    ASSIGN_OR_RETURN(start, ShareStart(link, start));
    party.store.Adopt(start.committed());
  }
  link.CloseAll().IgnoreError();
  party.models.CollectUploads();  // The version that this one replaced.
  return absl::OkStatus();
}

// No party can bring a quartet's model back, or replace it: only the owner's own word commits.
absl::Status CommitForOwner(PartyState& party, DeployCall& call, const StoredModel& model,
                            const proto::DeployHeader& header) {
  proto::DeployRequest confirmation;
  RETURN_IF_ERROR(call.Read(confirmation));
  if (!confirmation.commit()) return absl::InvalidArgumentError("the deploy was not confirmed");
  RETURN_IF_ERROR(party.models.Commit(model, header, /*seen=*/0).status());
  party.models.CollectUploads();
  return absl::OkStatus();
}

}  // namespace

absl::Status ServeDeploy(PartyState& party, DeployCall& call) {
  const Caller& owner = call.caller;
  ASSIGN_OR_RETURN(const Lease place, party.admission.Enter(owner.name));
  proto::DeployRequest first;
  RETURN_IF_ERROR(call.Read(first));
  const proto::DeployHeader& header = first.header();
  RETURN_IF_ERROR(proto::CheckName("model", header.name()));
  RETURN_IF_ERROR(CheckHeader(party, header));
  call.log = {{"job", absl::BytesToHexString(header.upload_id())}, {"model", header.name()}};

  PendingDeploys::Ticket ticket(party.models.pending(), header.name(), owner.name);
  ASSIGN_OR_RETURN(const std::string id,
                   DigestOf({"deploy", owner.fingerprint, header.upload_id()}));
  ASSIGN_OR_RETURN(std::unique_ptr<JobLink> link, party.OpenLink(id, call.health));
  RETURN_IF_ERROR(party.models.FollowLeader());
  RETURN_IF_ERROR(party.store.CheckMayDeploy(header.name(), owner.name, header.replace()));
  ASSIGN_OR_RETURN(const Lease staging, party.store.BeginUpload(header.upload_id()));
  // Nobody stages before the leader lists the upload as undecided.
  RETURN_IF_ERROR(ShareTurn(*link, {}).status());

  Claims claims{.upload_id = header.upload_id(),
                .generation = party.store.GenerationOf(header.name())};
  ASSIGN_OR_RETURN(claims.submitters, DigestOf({owner.name, owner.fingerprint}));
  DeployUpload upload(call, std::move(*first.mutable_data()));
  ASSIGN_OR_RETURN(const std::shared_ptr<StoredModel> model,
                   ReceiveGraph(party, header, owner, upload, claims));
  const std::filesystem::path path = party.store.SharesPath(header.upload_id());
  const absl::StatusOr<std::string> masked_digest = ReceiveWeights(path, upload, *model);
  if (!masked_digest.ok()) {
    proto::RemoveFile(path).IgnoreError();  // At once, since the disk may be full.
    return masked_digest.status();
  }
  model->set_masked_digest(*masked_digest);
  party.store.Stage(model);
  const proto::Seeds* const seeds[] = {&header.seeds()};
  ASSIGN_OR_RETURN(claims.common_shares, CommonShares(*link, seeds, *masked_digest));

  proto::DeployResponse response;
  *response.mutable_model() = DescribeTo(owner, *model);
  if (party.parties() == mpc::kQuartet) {
    RETURN_IF_ERROR(ticket.TakeName());
    RETURN_IF_ERROR(party.store.CheckMayDeploy(header.name(), owner.name, header.replace()));
    RETURN_IF_ERROR(ExchangeHellos(*link, claims).status());
    RETURN_IF_ERROR(link->CloseAll());
    RETURN_IF_ERROR(ticket.BeginCommit());
    RETURN_IF_ERROR(call.Write(response));
    return CommitForOwner(party, call, *model, header);
  }
  RETURN_IF_ERROR(Commit(party, *model, header, claims, *link));
  return call.WriteLast(response);
}

}  // namespace tercet::server
