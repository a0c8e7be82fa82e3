#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "view/top/widgets.h"

// A GPU's readings and state as the terminal view words them.
namespace gpuwhy::view {

struct Meter {
  const char* label;  // short, beside a bar
  const char* title;  // over a graph
  Metric metric;
  std::optional<Metric> out_of;
  double full = 0;  // its scale where there is no `out_of`; 0 for none
  bool graphed = false;
  Ink ink = Ink::Good;
};

// The most telling first.
std::span<const Meter> all_meters();
const Meter& meter_for(Metric metric);

// Those that any of the GPUs can give, so that all their cards are alike.
std::vector<const Meter*> meters_of(const Board& board);

// Those with a history, from the one that the user has chosen on.
std::vector<const Meter*> graphed_meters(const Board& board, const TopState& state);

std::optional<double> share_of(const diagnose::GpuStatus& gpu, const Meter& meter);

// "41.0/79.6G" with its limit, or why there is no value.
Words reading_words(const diagnose::GpuStatus& gpu, const Meter& meter, bool with_limit);

// A value in its metric's unit, as briefly as it can be read. A counter's value is its rate.
std::string brief(Metric metric, double value);

// A title line, and the graph under it. With no `full`, it is scaled to its own peak.
void draw_titled_graph(Grid& grid, Area area, const Board& board, std::string_view id, const Meter& meter,
                       std::optional<double> full);
std::optional<double> full_scale(const diagnose::GpuStatus& gpu, const Meter& meter);

Words state_words(const diagnose::GpuStatus& gpu);
std::string_view meaning_of(State state);

// "thermal, power", the worst first; empty if the clocks are free or it cannot be told.
Words throttle_words(const diagnose::GpuStatus& gpu);

// "H100 80GB HBM3"
std::string short_name(const Entity& gpu);

// "3"
std::string short_label(const Entity& gpu);

}  // namespace gpuwhy::view
