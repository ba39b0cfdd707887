#include "mpc/masked/sharing.h"

#include <algorithm>

#include "mpc/base/simd.h"
#include "mpc/base/status_macros.h"

namespace tercet::mpc {
namespace {

constexpr int kSent = -1;

// By party, the mask that each of its components is.
constexpr int kMasksInTrio[kTrio][2] = {{0, 1}, {kSent, 0}, {kSent, 1}};
constexpr int kMasksInQuartet[kQuartet][3] = {
    {0, 1, 2}, {2, kSent, 0}, {2, kSent, 1}, {0, 1, kSent}};

}  // namespace

absl::StatusOr<Splitter> Splitter::Create(int parties) {
  Splitter splitter(parties);
  for (int mask = 0; mask < parties - 1; ++mask) {
    ASSIGN_OR_RETURN(splitter.seeds_[mask], Key::Random());
    ASSIGN_OR_RETURN(Prg stream, Prg::Create(*splitter.seeds_[mask]));
    splitter.masks_.push_back(std::move(stream));
  }
  return splitter;
}

Seeds Splitter::SeedsOf(PartyId party) const {
  Seeds seeds;
  for (int mask = 0; mask < kMostSeeds; ++mask) {
    if (HoldsSeed(party, parties_, mask)) seeds[mask] = seeds_[mask];
  }
  return seeds;
}

absl::StatusOr<std::string> Splitter::Mask(std::span<const Word> values, int bits) {
  std::string packed(PackedBytes(values.size(), bits), '\0');
  Word masked[kSlice], mask[kSlice];
  for (size_t begin = 0; begin < values.size(); begin += kSlice) {
    const size_t count = std::min(kSlice, values.size() - begin);
    const Word* so_far = &values[begin];
    for (Prg& stream : masks_) {
      RETURN_IF_ERROR(stream.Fill({mask, count}));
      ForEachLane(count, [so_far, m = +masked, l = +mask](size_t i) { m[i] = so_far[i] + l[i]; });
      so_far = masked;
    }
    Pack({masked, count}, bits, &packed[PackedBytes(begin, bits)]);
  }
  return packed;
}

absl::StatusOr<ShareReader> ShareReader::Create(PartyId party, int parties, const Seeds& seeds) {
  for (int mask = 0; mask < kMostSeeds; ++mask) {
    if (seeds[mask].has_value() == HoldsSeed(party, parties, mask)) continue;
    return absl::InvalidArgumentError("a party needs exactly the seeds of its own masks");
  }
  ShareReader reader(party, parties);
  for (int component = 0; component < parties - 1; ++component) {
    const int mask =
        parties == kTrio ? kMasksInTrio[party][component] : kMasksInQuartet[party][component];
    std::optional<Prg>& stream = reader.masks_.emplace_back();
    if (mask == kSent) continue;
    ASSIGN_OR_RETURN(stream, Prg::Create(*seeds[mask]));
  }
  return reader;
}

absl::Status ShareReader::ReadSlice(std::span<const std::span<Word>> words, int bits,
                                    const ByteSource& source) {
  for (size_t component = 0; component < masks_.size(); ++component) {
    const std::span out = words[component];
    if (masks_[component]) {
      RETURN_IF_ERROR(masks_[component]->Fill(out));
      continue;
    }
    char packed[kSlice * sizeof(Word)];
    RETURN_IF_ERROR(source({packed, PackedBytes(out.size(), bits)}));
    Unpack(packed, bits, out);
    // A quartet's four words add up to minus the secret.
    if (parties_ == kQuartet) ForEachLane(out.size(), [=](size_t i) { out[i] = -out[i]; });
  }
  return absl::OkStatus();
}

absl::StatusOr<Share> ShareReader::Read(size_t count, int bits, Form form,
                                        const ByteSource& source) {
  Share share = Share::Uninitialized(form, count, parties_);
  SliceBuffer scratch;  // For the component that an operand does not keep.
  for (size_t begin = 0; begin < count; begin += kSlice) {
    const size_t size = std::min(kSlice, count - begin);
    const auto slice_of = [&](Words& words) {
      return words.size() > 0 ? words.subspan(begin, size) : scratch.first(size);
    };
    const std::span a = slice_of(share.first), b = slice_of(share.second),
                    c = slice_of(share.third);
    RETURN_IF_ERROR(ReadSlice(std::array{a, b, c}, bits, source));
    if (form == Form::kMasked) continue;
    if (parties_ == kTrio) {
      ForEachLane(size, [=, party = party_](size_t i) { a[i] = OperandWord(party, a[i], b[i]); });
      continue;
    }
    ForEachLane(size, [=](size_t i) {
      const Word dealing = DealingOperand(a[i], b[i]);
      b[i] = EvaluatingOperand(a[i], b[i], c[i]);
      a[i] = dealing;
    });
  }
  return share;
}

absl::StatusOr<std::vector<int64_t>> Combine(std::string_view piece1, std::string_view piece2,
                                             size_t count, int bits) {
  if (bits < 1 || bits > 64 || count / 8 > piece1.size() ||
      piece1.size() != PackedBytes(count, bits) || piece2.size() != piece1.size()) {
    return absl::DataLossError("the evaluators' pieces of an output have the wrong size");
  }
  std::vector<int64_t> values(count);
  ForEachSlice(count, [&](size_t begin, size_t size) {
    Word a[kSlice], b[kSlice];
    Unpack(&piece1[PackedBytes(begin, bits)], bits, {a, size});
    Unpack(&piece2[PackedBytes(begin, bits)], bits, {b, size});
    for (size_t i = 0; i < size; ++i) values[begin + i] = ToSigned(a[i] + b[i], bits);
  });
  return values;
}

}  // namespace tercet::mpc
