#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "view/text/explanation.h"

// The engine joins the findings of one job. Those of different jobs, servers or sizes stay apart in the JSON, and are
// put together here for a reader.
namespace gpuwhy::view {

// The same for findings that differ only in their subject and their figures.
std::string likeness_of(const Finding& finding, std::string_view summary);

// The first of each kind keeps its place and lists the others in its `also`, with whatever they say differently.
std::vector<Statement> with_alike_folded(std::vector<Statement> statements);

}  // namespace gpuwhy::view
