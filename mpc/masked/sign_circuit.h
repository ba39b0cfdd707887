// The sign of x = m - mask is their top bits, XOR the borrow [m < mask] of the rest. The dealer
// shares, for each three-bit digit of the mask, whether it is above 0, 1, ... 6; the evaluators
// look m's digit up in that, and a tree of ANDs joins the digits. All of it runs on bit planes.
//
// The digits and their tree are Algorithm 1 of Rathee et al., "CrypTFlow2: Practical 2-Party Secure
// Inference", CCS 2020 (eprint 2020/1002), with dealt tables in place of oblivious transfers.
#pragma once

#include "mpc/masked/party.h"
#include "mpc/masked/protocol.h"
#include "mpc/ring/bit_planes.h"

namespace tercet::mpc {

// One slice's part of that. A view of state that the caller keeps between rounds.
class SignCircuit {
 public:
  struct Layout {
    Layout(int sign_bits, Joins /*joins*/) : bits(sign_bits) {}

    int levels() const;
    int MostOpenedPlanes() const;
    // Of the tables, of the tree, whose levels each take a round, and of one more round in which
    // the caller swaps the shares of the signs. There may be no levels.
    ProtocolCost Cost(size_t size) const;
    size_t StateWords(size_t size) const;

    int bits;
  };

  // For `count` elements from `begin`, within the state of the whole tensor.
  SignCircuit(const Layout& layout, size_t begin, size_t count, Word* state);

  // Comes first, where sending may. The dealer passes the masks and the evaluators m, in an array
  // that this overwrites.
  void CompareDigits(Party& party, std::span<Word, kSlice> values) const;

  // A level's stages. An evaluator collects its shares in `opened`. Remasking leaves masked
  // components there and in `masks`, from which the dealer deals. Once `opened` is the whole m, an
  // evaluator joins.
  void Collect(int level) const;
  std::span<Word> opened(int level) const;
  std::span<Word> masks(int level) const { return {masks_, opened(level).size()}; }
  void DealLevel(Party& party, int level) const;
  void JoinLevel(const Party& party, int level) const;

  // After the last level: the evaluators' XOR shares of the signs, and a plane that is free to use.
  std::span<Word> signs() const { return {less_, words_}; }
  std::span<Word> spare() const { return {masks_, words_}; }
  Bitwise rows() const { return {count_}; }

 private:
  template <typename Work>
  void ForEachProduct(int pairs, const Work& work) const;

  int bits_;
  size_t count_, words_;
  Word *less_, *equal_, *opened_, *masks_, *products_;
};

// A trio's round of either circuit.
template <typename Circuit>
void SendLevel(const Circuit& circuit, Party& party, int level) {
  if (!party.is_dealer()) circuit.Collect(level);
  party.Remask(circuit.opened(level), circuit.masks(level), circuit.rows());
  circuit.DealLevel(party, level);
}

template <typename Circuit>
void ReceiveLevel(const Circuit& circuit, Party& party, int level) {
  const std::span m = circuit.opened(level);
  SliceBuffer part;
  party.ReceivePart(part.first(m.size()), circuit.rows());
  XorInto(m, part.data());
  circuit.JoinLevel(party, level);
}

}  // namespace tercet::mpc
