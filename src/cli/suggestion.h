#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gpuwhy::cli {

// "Did you mean 'explain'? ", with the words nearest to a mistyped one. Empty if none is near.
std::string suggestion_for(std::string_view typed, const std::vector<std::string>& known);

}  // namespace gpuwhy::cli
