#include "graph/program/local_steps.h"

#include <algorithm>
#include <functional>

#include "mpc/base/overloaded.h"
#include "mpc/checked/local.h"
#include "mpc/masked/local.h"
#include "mpc/masked/party.h"

namespace tercet::graph::step {
namespace {

using mpc::Word;
using mpc::WordCall;

// Only the low `bits` come out right.
void Multiply(const Product& product, const Word* a, const Word* b, Word* out, int bits,
              mpc::ThreadPool* threads) {
  std::visit(
      Overloaded{
          [&](const Elementwise& e) { mpc::Zip(e.a, a, e.b, b, out, std::multiplies()); },
          [&](const mpc::MatrixShape& shape) {
            mpc::MultiplyMatrices(shape, a, b, out, threads, bits);
          },
          [&](const mpc::ConvShape& shape) { mpc::Convolve(shape, a, b, out, threads, bits); }},
      product.kind);
}

}  // namespace

bool Gather::Plain(const WordCall& call) const {
  mpc::Gather(view, call.input(0), call.out.data());
  return true;
}

bool Scatter::Plain(const WordCall& call) const {
  std::ranges::fill(call.out, 0);
  mpc::Scatter(view, call.input(0), call.out.data());
  return true;
}

bool Take::Plain(const WordCall& call) const {
  mpc::Take(axis, *indices, call.input(0), call.out.data());
  return true;
}

bool Spread::Plain(const WordCall& call) const {
  mpc::Spread(axis, *indices, call.input(0), call.out.data());
  return true;
}

bool Concat::Plain(const WordCall& call) const {
  mpc::Concat(outer, call.inputs, call.out.data());
  return true;
}

bool Sum::Plain(const WordCall& call) const {
  mpc::Sum(axis, call.input(0), call.out.data());
  return true;
}

bool CumSum::Plain(const WordCall& call) const {
  mpc::CumSum(axis, call.input(0), call.out.data());
  return true;
}

bool Add::Plain(const WordCall& call) const {
  const auto zip = [&](auto f) {
    mpc::Zip(a, call.input(0), b, call.input(1), call.out.data(), f);
  };
  if (a_factor == 1 && b_factor == 1) {
    zip(std::plus());
  } else if (a_factor == 1 && b_factor == ~Word{0}) {
    zip(std::minus());
  } else {
    zip([p = a_factor, q = b_factor](Word x, Word y) { return x * p + y * q; });
  }
  return true;
}

bool Scale::Plain(const WordCall& call) const {
  mpc::Zip(x, call.input(0), factor, factors->data(), call.out.data(), std::multiplies());
  return true;
}

bool Overwrite::Plain(const WordCall& call) const {
  if (call.input(0) != call.out.data()) std::ranges::copy(call.inputs[0], call.out.begin());
  const size_t run = call.out.size() / outer, end = call.inputs[1].size() / outer;
  for (int64_t i = 0; i < outer; ++i) {
    std::copy_n(call.input(1) + i * end, end, call.out.data() + (i + 1) * run - end);
  }
  return true;
}

bool Constant::Plain(const WordCall& call) const {
  std::ranges::copy(*values, call.out.begin());
  return true;
}
void Constant::OnShares(const ShareCall& call) const {
  mpc::ShareConstant(call.party.id(), *values, call.out);
}

void Constant::OnShares(const QuartetCall& call) const {
  mpc::checked::ShareConstant(call.party, *values, call.out);
}

bool Convert::Plain(const WordCall& call) const {
  std::ranges::copy(call.inputs[0], call.out.begin());
  return true;
}
void Convert::OnShares(const ShareCall& call) const {
  mpc::Convert(call.party.id(), *call.inputs[0], call.out);
}

void Convert::OnShares(const QuartetCall& call) const {
  mpc::checked::Convert(call.party, *call.inputs[0], call.out);
}

bool ShiftDown::Plain(const WordCall& call) const {
  mpc::PlainShift(call, shift);
  return true;
}
void ShiftDown::OnShares(const ShareCall& call) const {
  mpc::ShiftDown(call.party.id(), *call.inputs[0], shift, bits, call.out);
}

bool ShiftSum::Plain(const WordCall& call) const {
  mpc::PlainShift(call, shift);
  return true;
}
void ShiftSum::OnShares(const ShareCall& call) const {
  mpc::ShiftSum(call.party, call.inputs[0]->first.data(), shift, call.out.first);
}

int64_t Product::depth() const {
  return std::visit(Overloaded{[](const Elementwise&) { return int64_t{1}; },
                               [](const mpc::MatrixShape& shape) { return shape.k; },
                               [](const mpc::ConvShape& shape) { return shape.depth(); }},
                    kind);
}
bool Product::Plain(const WordCall& call) const {
  // In whole words, or an overflow would be cut off unseen.
  Multiply(*this, call.input(0), call.input(1), call.out.data(), 64, call.threads);
  return true;
}
void Product::OnShares(const ShareCall& call) const {
  // Finishing a product halves it, so it needs one bit more.
  Multiply(*this, call.inputs[0]->first.data(), call.inputs[1]->first.data(), call.out.first.data(),
           bits + 1, call.threads);
  mpc::FinishProduct(call.party.id(), call.out.first);
}

void Product::OnShares(const QuartetCall& call) const {
  for (const auto word : mpc::ComponentsOf(call.out)) {
    Multiply(*this, (call.inputs[0]->*word).data(), (call.inputs[1]->*word).data(),
             (call.out.*word).data(), bits + 1, call.threads);
  }
  mpc::checked::FinishProduct(call.party, call.out);
}

bool SumOfSquares::Plain(const WordCall& call) const {
  mpc::Words squares(call.inputs[0].size());
  mpc::PlainShift({call.inputs, squares, nullptr, call.seed}, shift);
  for (Word& word : squares) word *= word;
  mpc::Sum(axis, squares.data(), call.out.data());
  return true;
}
void SumOfSquares::OnShares(const ShareCall& call) const {
  mpc::SumOfShiftedSquares(call.party.id(), *call.inputs[0], axis, shift, bits, call.out.first);
}

void SumOfSquares::OnShares(const QuartetCall& call) const {
  mpc::checked::SumOfShiftedSquares(call.party, *call.inputs[0], axis, shift, bits, call.out);
}

}  // namespace tercet::graph::step
