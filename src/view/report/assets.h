#pragma once

#include <string_view>

// The files of web/, which cmake/web_assets.cmake puts in the binary.
namespace gpuwhy::view::web_assets {

std::string_view style();
std::string_view script();

// Both are empty in a build that did not find uPlot. The script begins with its licence.
std::string_view uplot_style();
std::string_view uplot_script();

}  // namespace gpuwhy::view::web_assets
