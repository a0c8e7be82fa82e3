#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/grid.h"
#include "base/key.h"
#include "view/top/board.h"

// The terminal view is a pure function from a Board and a TopState to a Screen. Keys change only the TopState.
namespace gpuwhy::view {

enum class Pane : uint8_t { GpuList, FindingList, ProcessList };

// A row that can be chosen. It is known by its id, so the cursor stays on it when rows move.
struct Item {
  Pane pane = Pane::GpuList;
  std::string id;

  bool operator==(const Item&) const = default;
};

enum class SortKey : uint8_t { Gpu, GpuUse, GpuMemory, Cpu, HostMemory, Pid, User, Owner, Age, Command, Count };

enum class Mode : uint8_t { Overview, Detail, Help, Filter };

inline constexpr std::array<std::pair<const char*, const char*>, 7> kSignalChoices{{
    {"TERM", "asks it to end"},
    {"INT", "as Ctrl-C does"},
    {"HUP", "as a closed terminal does"},
    {"USR1", "some jobs save a checkpoint; others exit"},
    {"STOP", "freezes it; it keeps its memory"},
    {"CONT", "resumes it after STOP"},
    {"KILL", "ends it at once; nothing is saved"},
}};

struct SignalPrompt {
  EntityPtr process;  // as it was when the question was asked
  size_t choice = 0;
};

struct TopState {
  Mode mode = Mode::Overview;
  std::optional<Item> cursor;
  std::optional<SignalPrompt> question;
  SortKey sort = SortKey::Gpu;
  bool reversed = false;
  bool tree = false;
  bool compact = false;     // a row for each GPU, even where there is room for graphs
  bool shows_idle = false;  // idle GPUs are listed like the others, and not folded into one line
  std::string machine;      // the one that has been gone into, of many
  std::string filter;
  size_t graph = 0;  // how many times the graphs' metric has been changed
  int scroll = 0;    // lines of the help or a detail page
  int command_scroll = 0;
  std::string message;  // shown until the next key

  // Whether it is of the machine that has been gone into, if any has.
  bool shows(const Entity& entity) const { return machine.empty() || entity.host == machine; }
};

// What a click somewhere does.
struct Hotspot {
  Area area;
  std::optional<Item> item;
  std::optional<SortKey> sort;
  std::optional<Key> key;
  bool seeks = false;
};

struct Screen {
  Grid grid;
  std::vector<Hotspot> hotspots;  // later ones lie on top
  int most_scroll = 0;
};

}  // namespace gpuwhy::view
