// One party's shares of a text that is being generated: its tokens, and the caches for them.
#pragma once

#include <span>
#include <vector>

#include "graph/generation/passes.h"
#include "graph/runtime/executor.h"

namespace tercet::graph {

// The components of one masked element.
using MaskedWord = std::array<mpc::Word, mpc::WordsPerElement(mpc::Form::kMasked, mpc::kQuartet)>;

std::vector<MaskedWord> WordsOf(const mpc::Share& masked);
SharePtr ShareOf(std::span<const MaskedWord> words, int parties);

// The keys or the values of one layer, as operands of shape [heads, slots, head size]. A copy
// shares the original's memory until it is made writable, so the original stays good whatever
// follows.
class Cache {
 public:
  Cache(int64_t heads, int64_t head_size, int parties)
      : heads_(heads), head_size_(head_size), parties_(parties) {}
  Cache(const Cache& other)
      : heads_(other.heads_),
        head_size_(other.head_size_),
        parties_(other.parties_),
        share_(other.share_) {}
  Cache& operator=(const Cache&) = delete;

  int64_t BytesFor(int64_t slots) const;
  // With the first `rows` as they were, and zeros after them.
  std::shared_ptr<mpc::Share> Writable(int64_t rows, int64_t slots);
  // Once the pass that made these rows has ended, and so has read all that it will.
  void Append(int64_t first_row, const mpc::Share& rows);

 private:
  int64_t run() const { return static_cast<int64_t>(share_->size()) / heads_; }

  int64_t heads_;
  int64_t head_size_;
  int parties_;
  std::shared_ptr<mpc::Share> share_;
  bool owned_ = false;
};

struct Sequence {
  Sequence(const proto::Decoder& decoder, int parties);

  int64_t length() const { return std::ssize(tokens); }
  // The tokens that the caches hold.
  int64_t cached() const { return std::ssize(lost) - 1; }
  int64_t BytesFor(int64_t slots) const;
  // The last token that stays is read again, since the pass that read it may have failed later on.
  void GoBackTo(int64_t count);

  std::vector<MaskedWord> tokens;
  // For 0 cached tokens and more: a bit that says whether anything had overflowed by then.
  std::vector<MaskedWord> lost = {MaskedWord{}};
  std::vector<Cache> caches;
  // The encoder's caches.
  std::vector<Passed> encoded;
  std::vector<SharePtr> encoded_shares;
};

}  // namespace tercet::graph
