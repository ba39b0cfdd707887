// Finding where a table's numbers are: its separator, title, header and columns.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace tercet::files {

// What is left empty is read off the file, and refused where the file could mean two things.
struct TableOptions {
  std::vector<std::string> columns;  // By name, in the order wanted.
  std::optional<char> separator;
  std::optional<char> decimal_mark;
  std::optional<bool> header;
};

struct TableLayout {
  char separator = ',';
  int64_t first_row = 1;           // The number of the first row that may hold data.
  std::vector<std::string> names;  // The header's cells; empty if there is none.
  size_t margin = 0;               // Empty columns to the left of the table.
  size_t width = 0;                // Cells in a row, the margin included.
  std::vector<size_t> columns;     // The ones to read, in order.
  std::vector<std::string> notes;  // What was left out, to be told to the user.
};

absl::StatusOr<TableLayout> FindLayout(const std::filesystem::path& path,
                                       const TableOptions& options);

}  // namespace tercet::files
