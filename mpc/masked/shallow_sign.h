// A SignCircuit of one or two levels. Its digits are wider, and a level joins a whole run of groups
// at once, through tables that are dealt for every value of the run's opened `equal` bits.
#pragma once

#include "mpc/masked/party.h"
#include "mpc/masked/protocol.h"

namespace tercet::mpc {

// The calls are SignCircuit's.
class ShallowSign {
 public:
  // The digits and runs that send least.
  struct Layout {
    Layout(int sign_bits, Joins joins);

    int levels() const;
    int MostOpenedPlanes() const { return 2 * digits; }
    ProtocolCost Cost(size_t size) const;
    size_t StateWords(size_t size) const;

    int DigitBits(int digit) const { return (bits - 1 + digit) / digits; }
    int GroupsAt(int level) const;
    int RunLength(int level, int run) const;
    int Runs(int level) const { return GroupsAt(level + 1); }
    // Of a whole level.
    int OpenedPlanes(int level) const;
    int TablePlanes(int level) const;
    int DigitPlanes() const;

    int bits;
    int digits = 1;
    int fan_in = 2;
  };

  ShallowSign(const Layout& layout, size_t begin, size_t count, Word* state);

  void CompareDigits(Party& party, std::span<Word, kSlice> values) const;
  void Collect(int level) const;
  std::span<Word> opened(int level) const;
  std::span<Word> masks(int level) const { return {masks_, opened(level).size()}; }
  void DealLevel(Party& party, int level) const;
  void JoinLevel(const Party& party, int level) const;

  std::span<Word> signs() const { return {less_, words_}; }
  std::span<Word> spare() const { return {masks_, words_}; }
  Bitwise rows() const { return {count_}; }

 private:
  // One run's planes among the opened ones: every `less` but the highest, every `equal` but the
  // lowest, and then that one too, unless nothing lies below the run.
  struct Run {
    int first_group;
    int length;
    bool needs_equal;
    Word* opened;
    Word* tables;
  };

  template <typename Work>
  void ForEachRun(int level, const Work& work) const;
  void FillTables(const Run& run) const;
  void Join(const Run& run, Word* less, Word* equal) const;

  Layout layout_;
  size_t count_, words_;
  Word *less_, *equal_, *opened_, *masks_, *tables_;
};

}  // namespace tercet::mpc
