// Everything that the command line writes as JSON. Keys are only ever added.
#pragma once

#include "client/cli/render.h"

namespace tercet::graph {
struct CheckReport;
struct Inspection;
struct Model;
}  // namespace tercet::graph

namespace tercet::cli {

std::string ToJson(const Report& report);
std::string ToJson(const Outputs& outputs, const Classes& classes);
std::string ToJson(const graph::CheckReport& report);
std::string ToJson(const graph::Model& model, const graph::Inspection& inspection);

}  // namespace tercet::cli
