#include "graph/ops/common.h"

namespace tercet::graph {
namespace {

// Of several updates to one row, the last wins.
Value Overwrite(Builder& b, const Value& data, const Ints& rows, const Value& updates) {
  Ints sources = Iota(data.dim(0));
  for (size_t i = 0; i < rows.size() && b.ok(); ++i) sources[rows[i]] = data.dim(0) + i;
  const Value both[] = {data, updates};
  return b.Take(b.Concat(both, 0), 0, sources);
}

// Updates [count, inner] go to these rows of the data [size, inner].
Value ScatterPublic(Builder& b, Call& op, Value data, const Ints& rows, const Value& updates) {
  const std::string reduction = op.String("reduction", "none");
  if (!op.CanList({data.dim(0)})) return {};
  if (reduction == "none") return Overwrite(b, data, rows, updates);
  if (reduction == "add") return b.Add(data, b.Spread(updates, 0, rows, data.dim(0)));
  // No two updates of one turn go to the same row.
  std::vector<Ints> turns;
  Ints seen(data.dim(0));
  for (int64_t i = 0; i < rows.size(); ++i) {
    if (seen[rows[i]] == turns.size()) turns.emplace_back();
    turns[seen[rows[i]]++].push_back(i);
  }
  op.CanUnroll(std::ssize(turns));
  op.CanList({std::ssize(turns), data.dim(0)});
  const auto combine = reduction == "mul"   ? &Builder::Mul
                       : reduction == "max" ? &Builder::Max
                                            : &Builder::Min;
  for (size_t turn = 0; turn < turns.size() && b.ok(); ++turn) {
    Ints targets;
    for (int64_t i : turns[turn]) targets.push_back(rows[i]);
    const Value old = b.Take(data, 0, targets);
    data = Overwrite(b, data, targets, (b.*combine)(old, b.Take(updates, 0, turns[turn])));
  }
  return data;
}

// Updates [batch, count, inner] go to the rows [batch, count] of the data [batch, size, inner].
Value ScatterRows(Builder& b, Call& op, const Value& data, const Value& index,
                  const Value& updates) {
  const int64_t size = data.dim(1);
  if (!op.CanList(index.shape())) return {};
  if (index.is_public()) {
    Ints rows = ToInt64s(index.tensor());
    for (int64_t i = 0; i < rows.size(); ++i) rows[i] += i / index.dim(1) * size;
    const Value flat = b.Reshape(data, {data.dim(0) * size, data.dim(2)});
    return ScatterPublic(b, op, flat, rows, b.Reshape(updates, {index.size(), data.dim(2)}));
  }
  const std::string reduction = op.String("reduction", "none");
  op.Require(reduction == "none" || reduction == "add",
             "with secret indices, the reduction must be none or add");
  Value chosen = b.OneHot(index, size);
  if (reduction == "add") return b.Add(data, b.MatMul(b.Transpose(chosen, {0, 2, 1}), updates));
  // Keeps the last update of each row: the one at which the row's count is complete.
  const Value total = b.Sum(chosen, 1);
  chosen = b.Select(b.Less(b.CumSum(chosen, 1), total), Like(b, chosen, 0), chosen);
  const Value written = b.Transpose(b.Less(Like(b, total, 0), total), {0, 2, 1});
  const Value moved = b.Cast(b.MatMul(b.Transpose(chosen, {0, 2, 1}), updates), data.type());
  return b.Select(written, moved, data);
}

Value ScatterND(Builder& b, Call& op) {
  const Value& data = op.In(0);
  const Value flat = FlattenIndex(b, op.In(1), data, 0);
  if (!b.ok()) return {};
  const Value table = AsThreeAxes(b, data, 0, static_cast<int>(op.In(1).dim(-1)));
  const Value rows = b.Reshape(flat, {1, flat.size()});
  const Value updates = b.Reshape(op.In(2), {1, flat.size(), table.dim(2)});
  return b.Reshape(ScatterRows(b, op, table, rows, updates), data.shape());
}

Value ScatterElements(Builder& b, Call& op) {
  const Value& data = op.In(0);
  const Value& index = op.In(1);
  const int rank = data.rank();
  const int axis = op.Axis(op.Int("axis", 0), rank);
  op.Require(index.rank() == rank && index.shape() == op.In(2).shape(),
             "its indices must have the data's rank and the updates' shape");
  for (int other = 0; other < rank; ++other) {
    op.Require(other == axis || index.dim(other) == data.dim(other) ||
                   (index.is_public() && index.dim(other) < data.dim(other)),
               "its indices do not fit the data's shape");
  }
  const Value wrapped = WrapIndex(b, index, data.dim(axis));
  if (!op.CanList(index.shape())) return {};
  if (index.size() == 0) return data;
  if (index.is_public()) {
    const Shape strides = StridesOf(data.shape());
    Ints rows = StridedPositions(index.shape(), WithDim(strides, axis, 0));
    for (int64_t i = 0; i < rows.size(); ++i) {
      rows[i] += ToInt64(wrapped.tensor().values()[i]) * strides[axis];
    }
    const Value flat = b.Reshape(data, {data.size(), 1});
    return b.Reshape(ScatterPublic(b, op, flat, rows, b.Reshape(op.In(2), {index.size(), 1})),
                     data.shape());
  }
  const auto columns = [&](const Value& x) {
    return AsThreeAxes(b, MoveAxis(b, x, axis, rank - 1), rank - 1, rank);
  };
  const Value table = columns(data);
  const Value rows = b.Reshape(columns(wrapped), {table.dim(0), index.dim(axis)});
  const Value result = ScatterRows(b, op, table, rows, columns(op.In(2)));
  const Shape moved = Splice(Splice(data.shape(), axis, axis + 1), rank, rank, {data.dim(axis)});
  return MoveAxis(b, b.Reshape(result, moved), rank - 1, axis);
}

Value TensorScatter(Builder& b, Call& op) {
  const int axis = op.Axis(op.Int("axis", -2), op.In(0).rank());
  if (!op.Require(axis > 0, "its axis cannot be the batch's")) return {};
  const Value cache = MoveAxis(b, op.In(0), axis, 1);
  const Value updates = AsThreeAxes(b, MoveAxis(b, op.In(1), axis, 1), 1, 2);
  const Value starts = op.Has(2) ? b.Reshape(op.In(2), {cache.dim(0), 1})
                                 : b.Filled({cache.dim(0), 1}, 0, DataType::kInt64);
  const Value rows = WrapIndex(b, b.Add(starts, Positions(b, updates.dim(1))), cache.dim(1));
  const Value written = ScatterRows(b, op, AsThreeAxes(b, cache, 1, 2), rows, updates);
  return MoveAxis(b, b.Reshape(written, cache.shape()), 1, axis);
}

}  // namespace

OperatorFamily ScatterOperators() {
  const std::vector<Operand> inputs = {kData, kIndex, kData};
  constexpr std::string_view kNotes = "Secret indices must be in range, and allow none and add.";
  return {
      "Scattering",
      {{"Scatter", ScatterElements, inputs, "axis", "Secret indices must be in range."},
       {"ScatterElements", ScatterElements, inputs, "axis reduction=none|add|mul|max|min", kNotes},
       {"ScatterND", ScatterND, inputs, "reduction=none|add|mul|max|min", kNotes},
       {"TensorScatter",
        TensorScatter,
        {kData, kData, kIndex},
        "axis mode=linear",
        "Secret indices must be in range."}}};
}

}  // namespace tercet::graph
