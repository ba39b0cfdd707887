// The two ends of a job: how values become shares, and shares become values again.
//
// A client or owner makes a seed for each mask: l1, l2 and, for a quartet, the evaluators' first
// word. It sends all but the dealer the values plus these masks. One set of seeds covers any number
// of tensors, which both ends must then take in the same order.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "mpc/channel/prg.h"
#include "mpc/masked/share.h"
#include "mpc/ring/bit_packing.h"

namespace tercet::mpc {

inline constexpr int kMostSeeds = kQuartet - 1;

// By mask. Those that a party does not hold are empty.
using Seeds = std::array<std::optional<Key>, kMostSeeds>;

// Each party but the dealer lacks one seed.
constexpr bool HoldsSeed(PartyId party, int parties, int mask) {
  constexpr std::array kLackedBy = {kSecondEvaluator, kFirstEvaluator, kSecondDealer};
  return mask < parties - 1 && party != kLackedBy[mask];
}

class Splitter {
 public:
  static absl::StatusOr<Splitter> Create(int parties);

  int parties() const { return parties_; }
  Seeds SeedsOf(PartyId party) const;

  // The PackedBytes(values.size(), bits) bytes that all but the dealer get. A tensor may be passed
  // in pieces, if all but its last hold a multiple of 8 values.
  absl::StatusOr<std::string> Mask(std::span<const Word> values, int bits);

 private:
  explicit Splitter(int parties) : parties_(parties) {}

  int parties_;
  Seeds seeds_;
  std::vector<Prg> masks_;
};

// Fills its argument with the next bytes that Splitter::Mask made.
using ByteSource = std::function<absl::Status(std::span<char>)>;

class ShareReader {
 public:
  static absl::StatusOr<ShareReader> Create(PartyId party, int parties, const Seeds& seeds);

  // The next tensor, masked or as an operand. The dealer never calls `source`.
  absl::StatusOr<Share> Read(size_t count, int bits, Form form, const ByteSource& source);

 private:
  ShareReader(PartyId party, int parties) : party_(party), parties_(parties) {}

  // A party's masked components for one slice.
  absl::Status ReadSlice(std::span<const std::span<Word>> words, int bits,
                         const ByteSource& source);

  PartyId party_;
  int parties_;
  // By component: its stream, or none for the one that is sent.
  std::vector<std::optional<Prg>> masks_;
};

// The signed values behind two pieces of an output: the evaluators' in a trio, and one from each
// pair in a quartet.
absl::StatusOr<std::vector<int64_t>> Combine(std::string_view piece1, std::string_view piece2,
                                             size_t count, int bits);

}  // namespace tercet::mpc
