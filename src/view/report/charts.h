#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "diagnose/servers/server_load.h"
#include "model/window.h"

namespace gpuwhy::view {

struct ChartUnit {
  std::string_view name;  // web/page/format.js words each of these
  double step;            // values are written as whole multiples of it; 0 to suit it to the values
};

using LoadFigure = std::optional<double> diagnose::ServerLoad::*;

// A chart has a line for each GPU, host, job or model server that has its quantity. A counter is drawn as its rate.
struct ChartInfo {
  std::variant<Metric, HostSignal, LoadFigure> quantity;
  std::string_view title;
  ChartUnit unit;
  bool shown_when_zero = true;
  std::optional<Metric> limit;  // drawn as a dashed line
  std::string_view meaning;     // where the metric catalogue's will not do
};

// In the order in which they are shown.
std::span<const ChartInfo> all_charts();

// The figure of a model server that a chart shows. Null for other charts.
LoadFigure load_figure_of(const ChartInfo& chart);

// What `compare --json` calls a chart's quantity, or else its metric's name. Empty if it has neither.
std::string_view figure_name(const ChartInfo& chart);

}  // namespace gpuwhy::view
