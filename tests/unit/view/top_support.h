#pragma once

#include "app/top/player.h"
#include "base/safe_text.h"
#include "diagnose/resolve/current_findings.h"
#include "sources/demo/demo.h"
#include "support.h"
#include "view/top/screen.h"

namespace gpuwhy {

// The demo of a shared machine, with any number of GPUs. `first` is the demo's GPU that GPU 0 plays.
inline sources::Simulation shared_node(int gpus, int first = 0) {
  const auto script = std::ranges::find(sources::demo_scenarios(), "shared-node", &sources::DemoScenario::name)->script;
  return {gpus, 100,
          [=](sources::SimulatedGpu& gpu, int index, int second) { script(gpu, (first + index) % 8, second); }};
}

// The terminal view of a simulated machine as if it were live, with no terminal.
struct Viewer {
  explicit Viewer(const sources::Simulation& simulation, int columns = 80, int lines = 24)
      : Viewer(*sources::simulate("test", simulation), columns, lines) {}

  explicit Viewer(Source& source, int columns = 80, int lines = 24) : width(columns), height(lines) {
    diagnose::CurrentFindings current(TimeBase::Utc);
    board.source = source.info();
    board.can_signal = true;
    for (Sample& sample : drain(source)) {
      current.add(sample);
      board.add(std::move(sample));
      board.refresh();
    }
    board.verdicts = {view::Verdicts::Basis::Current, current.shown(), current.assessment().overall};
  }

  view::Screen screen() const { return view::draw_top({width, height, unicode}, board, state); }
  std::string text() const { return screen().grid.text(); }
  view::Request press(const Key& key) { return view::press(key, state, board, screen()); }

  view::Request type(std::string_view keys) {
    view::Request last;
    for (const char32_t character : printable_characters(keys)) last = press({.character = character});
    return last;
  }

  view::Request click(std::string_view words) {
    const std::string shown = text();
    const size_t at = shown.find(words);
    EXPECT_NE(at, std::string::npos) << shown;
    const auto above = split(std::string_view(shown).substr(0, at), '\n');
    return press({Key::Kind::Click, 0, columns_of(above.back()), static_cast<int>(above.size()) - 1});
  }

  int width;
  int height;
  bool unicode = true;
  view::Board board;
  view::TopState state;
};

}  // namespace gpuwhy
