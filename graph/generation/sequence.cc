#include "graph/generation/sequence.h"

#include <algorithm>

namespace tercet::graph {

std::vector<MaskedWord> WordsOf(const mpc::Share& masked) {
  std::vector<MaskedWord> words(masked.size());
  const auto components = mpc::ComponentsOf(masked);
  for (size_t c = 0; c < components.size(); ++c) {
    for (size_t i = 0; i < words.size(); ++i) words[i][c] = (masked.*components[c])[i];
  }
  return words;
}

SharePtr ShareOf(std::span<const MaskedWord> words, int parties) {
  auto share = mpc::Share::Uninitialized(mpc::Form::kMasked, words.size(), parties);
  const auto components = mpc::ComponentsOf(share);
  for (size_t c = 0; c < components.size(); ++c) {
    for (size_t i = 0; i < words.size(); ++i) (share.*components[c])[i] = words[i][c];
  }
  return std::make_shared<const mpc::Share>(std::move(share));
}

int64_t Cache::BytesFor(int64_t slots) const {
  return Slot{mpc::Form::kOperand, heads_ * slots * head_size_, parties_}.bytes();
}

std::shared_ptr<mpc::Share> Cache::Writable(int64_t rows, int64_t slots) {
  const int64_t filled = rows * head_size_, wanted_run = slots * head_size_;
  if (!owned_ || run() != wanted_run) {
    auto moved = mpc::Share::Uninitialized(mpc::Form::kOperand, heads_ * wanted_run, parties_);
    for (const auto word : mpc::ComponentsOf(moved)) {
      for (int64_t head = 0; head < heads_ && rows > 0; ++head) {
        std::copy_n(&(*share_.*word)[head * run()], filled, &(moved.*word)[head * wanted_run]);
      }
    }
    share_ = std::make_shared<mpc::Share>(std::move(moved));
    owned_ = true;
  }
  for (const auto word : mpc::ComponentsOf(*share_)) {
    for (int64_t head = 0; head < heads_; ++head) {
      std::ranges::fill((*share_.*word).subspan(head * run() + filled, run() - filled), 0);
    }
  }
  return share_;
}

void Cache::Append(int64_t first_row, const mpc::Share& rows) {
  const int64_t count = static_cast<int64_t>(rows.size()) / heads_;
  for (const auto word : mpc::ComponentsOf(rows)) {
    for (int64_t head = 0; head < heads_; ++head) {
      std::copy_n(&(rows.*word)[head * count], count,
                  (*share_.*word).subspan(head * run() + first_row * head_size_, count).begin());
    }
  }
}

Sequence::Sequence(const proto::Decoder& decoder, int parties) {
  for (const proto::Cache& cache : decoder.caches()) {
    caches.emplace_back(cache.heads(), cache.head_size(), parties);
  }
}

int64_t Sequence::BytesFor(int64_t slots) const {
  int64_t bytes = 2 * slots * static_cast<int64_t>(sizeof(MaskedWord));
  for (const Cache& cache : caches) bytes += cache.BytesFor(slots);
  for (const SharePtr& share : encoded_shares) {
    bytes += share ? static_cast<int64_t>(share->bytes()) : 0;
  }
  return bytes;
}

void Sequence::GoBackTo(int64_t count) {
  tokens.resize(count);
  lost.resize(std::clamp<int64_t>(count, 1, std::ssize(lost)));
}

}  // namespace tercet::graph
