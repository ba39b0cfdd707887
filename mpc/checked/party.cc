#include "mpc/checked/party.h"

#include "absl/strings/str_cat.h"
#include "mpc/base/simd.h"
#include "mpc/base/status_macros.h"
#include "mpc/checked/run_link.h"
#include "mpc/ring/bit_packing.h"
#include "mpc/ring/bit_planes.h"
#include "mpc/ring/slice_packing.h"

namespace tercet::mpc::checked {
namespace {

// A trio's party has two streams, of which a quartet's protocols use these. `unused` stands in for
// the rest.
PairKeys KeysToDeal(PartyId id, const GroupKeys& keys, const Key& unused) {
  if (IsEvaluator(id)) return {std::nullopt, keys[kPadsOfMirror], unused};
  return {std::nullopt, keys[kPadsOfFirstEvaluator], keys[kPadsOfSecondEvaluator]};
}

PairKeys KeysToEvaluate(PartyId id, const GroupKeys& keys, const Key& unused) {
  const PerParty<std::optional<Key>> pads = {keys[kPadsOfMirror], keys[kPadsOfFirstEvaluator],
                                             keys[kPadsOfSecondEvaluator], unused};
  return {pads[id], unused, unused};
}

absl::StatusOr<std::optional<RunLink::Logs>> LogsOfDeals(PartyId id, const GroupKeys& keys) {
  if (IsFirst(id)) return std::nullopt;
  const bool evaluates = IsEvaluator(id);
  ASSIGN_OR_RETURN(Gmac given, Gmac::Create(*keys[evaluates ? kLogOfEvaluators : kLogOfDealers]));
  ASSIGN_OR_RETURN(Gmac taken, Gmac::Create(*keys[evaluates ? kLogOfDealers : kLogOfEvaluators]));
  return RunLink::Logs{std::move(given), std::move(taken)};
}

}  // namespace

Party::Party(PartyId id, Link& link, std::unique_ptr<RunLink> run_link, mpc::Party dealing,
             mpc::Party evaluating, Streams streams, std::optional<Gmac> swaps)
    : id_(id),
      link_(&link),
      run_link_(std::move(run_link)),
      dealing_(std::move(dealing)),
      evaluating_(std::move(evaluating)),
      streams_(std::move(streams)),
      swaps_(std::move(swaps)) {}

Party::Party(Party&&) noexcept = default;
Party::~Party() = default;

absl::StatusOr<Party> Party::Create(PartyId id, const GroupKeys& keys, Link& link) {
  if (!IsParty(id, kQuartet)) return absl::InvalidArgumentError("parties are numbered 0 to 3");
  for (int use = 0; use < kKeyUses; ++use) {
    if (keys[use].has_value() == HoldsKey(id, use)) continue;
    return absl::InvalidArgumentError(absl::StrCat("party ", id, " needs exactly its own keys"));
  }
  ASSIGN_OR_RETURN(auto logs, LogsOfDeals(id, keys));
  auto run_link = std::make_unique<RunLink>(id, link, std::move(logs));
  ASSIGN_OR_RETURN(const Key unused, Key::Random());
  ASSIGN_OR_RETURN(mpc::Party dealing,
                   mpc::Party::Create(kDealer, KeysToDeal(id, keys, unused), run_link->dealing()));
  ASSIGN_OR_RETURN(mpc::Party evaluating,
                   mpc::Party::Create(IsFirst(id) ? kFirstEvaluator : kSecondEvaluator,
                                      KeysToEvaluate(id, keys, unused), run_link->evaluating()));
  ASSIGN_OR_RETURN(Prg dither,
                   Prg::Create(*keys[IsEvaluator(id) ? kDitherOfEvaluators : kDitherOfDealers]));
  ASSIGN_OR_RETURN(Prg outputs, Prg::Create(*keys[kPadsOfOutputs]));
  std::optional<Gmac> swaps;
  if (!IsEvaluator(id)) {
    ASSIGN_OR_RETURN(swaps, Gmac::Create(*keys[kLogOfSwaps]));
  }
  return Party(id, link, std::move(run_link), std::move(dealing), std::move(evaluating),
               {std::move(dither), std::move(outputs)}, std::move(swaps));
}

const absl::Status& Party::status() const {
  return evaluating_.status().ok() ? dealing_.status() : evaluating_.status();
}

PerParty<int64_t> Party::bytes_sent_to() const {
  PerParty<int64_t> bytes = evaluating_.bytes_sent_to();
  if (IsFirst(id_)) bytes[DealsTo(id_)] = dealing_.bytes_sent_to()[kSecondEvaluator];
  return bytes;
}

void Party::Deal(std::span<Word> words, Additive ring) {
  dealing_.Deal(words, ring);
  evaluating_.Deal(words, ring);
}

void Party::Deal(const Slice& slice, Additive ring) {
  dealing_.DealKeepingPad(slice.b, slice.a, ring);
  evaluating_.Deal(slice.c, ring);
}

void Party::Deal(const Slice& slice, Bitwise rows) {
  dealing_.DealKeepingPad(slice.b, slice.a, rows);
  evaluating_.Deal(slice.c, rows);
}

void Party::DealInMirror(const Slice& slice, Additive ring) {
  if (is_evaluator()) return dealing_.DealKeepingPad(slice.b, slice.a, ring);
  evaluating_.Deal(slice.c, ring);
}

// The dealers' shares and all four words add up to 0, so what they log is equal.
void Party::EndRemask(const Slice& slice, Additive ring) {
  const std::span a = slice.a, b = slice.b, c = slice.c;
  if (is_evaluator()) {
    evaluating_.ReceivePart(b, ring);
    ForEachLane(b.size(), [=](size_t i) { b[i] = -(a[i] + b[i]); });
    return DealInMirror(slice, ring);
  }
  SliceBuffer buffer;
  const std::span residue = buffer.first(c.size());
  evaluating_.Deal(residue, ring);
  ForEachLane(c.size(), [=, first = first_only()](size_t i) {
    const Word sum = c[i] + residue[i];
    c[i] = residue[i];
    residue[i] = ((a[i] + b[i] + 2 * sum) & first) - sum;
  });
  alignas(64) char packed[kSlice * sizeof(Word)];
  PackSlice(residue, ring.bits, packed);
  swaps_->Update({packed, PackedBytes(c.size(), ring.bits)});
}

void Party::EndRemask(const Slice& slice, Bitwise rows) {
  if (is_evaluator()) {
    evaluating_.ReceivePart(slice.b, rows);
    XorInto(slice.b, slice.a.data());
    return dealing_.DealKeepingPad(slice.b, slice.a, rows);
  }
  SliceBuffer buffer;
  const std::span residue = buffer.first(slice.size());
  std::ranges::copy(slice.c, residue.begin());
  evaluating_.Deal(slice.c, rows);
  ForEachLane(residue.size(), [=, first = first_only()](size_t i) {
    residue[i] ^= slice.c[i] ^ ((slice.a[i] ^ slice.b[i]) & first);
  });
  rows.ClearSpareBits(residue);
  swaps_->Update({reinterpret_cast<const char*>(residue.data()), residue.size_bytes()});
}

void Party::DrawDither(std::span<Word> out, Additive ring) {
  if (absl::Status status = DrawLive(streams_.dither, out, ring); !status.ok())
    dealing_.Fail(status);
}

std::string Party::Release(const Share& x, int bits) {
  std::string piece(PackedBytes(x.size(), bits), '\0');
  ForEachSlice(x.size(), [&](size_t begin, size_t count) {
    Word words[kSlice];
    dealing_.Fail(streams_.outputs.Fill({words, count}));
    for (size_t i = 0; i < count; ++i)
      words[i] = NegatedIf(is_evaluator(), words[i]) - x.first[begin + i] - x.second[begin + i];
    Pack({words, count}, bits, &piece[PackedBytes(begin, bits)]);
  });
  return passed_ && status().ok() ? piece : std::string();
}

}  // namespace tercet::mpc::checked
