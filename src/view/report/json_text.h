#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "view/text/table.h"

// JSON put together from pieces of text. A page holds most of a million numbers, which as a tree would take several
// times the memory of all the rest.
namespace gpuwhy::view::json_text {

// A member whose value is empty is left out.
std::string object(std::initializer_list<std::pair<std::string_view, std::string>> members);
std::string array(const std::vector<std::string>& values);

std::string number(std::optional<double> value);  // empty for none
std::string strings(const std::vector<std::string>& texts);

// {"text", "tone"}, rows of those, and {"header", "rows"} without the empty columns.
std::string cell(const Cell& words);
std::string rows(const Rows& cells);
std::string table(const Table& whole);

}  // namespace gpuwhy::view::json_text
