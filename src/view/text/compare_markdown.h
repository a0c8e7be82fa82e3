#pragma once

#include <array>
#include <string>
#include <string_view>

#include "diagnose/baseline/compare.h"

namespace gpuwhy::view {

// What compare_text() says, in GitHub's Markdown, for a pull request.
std::string compare_markdown(const diagnose::Comparison& comparison, const std::array<SourceInfo, 2>& sources,
                             const std::string& currency, std::string_view version);

}  // namespace gpuwhy::view
