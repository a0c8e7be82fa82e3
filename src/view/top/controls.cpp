#include "view/top/controls.h"

#include "base/safe_text.h"
#include "view/top/findings_pane.h"
#include "view/top/gpu_pane.h"
#include "view/top/machine_grid.h"
#include "view/top/meters.h"
#include "view/top/process_list.h"

namespace gpuwhy::view {
namespace {

using enum Key::Kind;

constexpr int kPage = 10;
constexpr int kCommandStep = 16;
constexpr size_t kLongestFilter = 200;

std::vector<Item> all_items(const Board& board, const TopState& state) {
  std::vector<Item> items = gpu_items(board, state);
  std::ranges::move(finding_items(board, state), std::back_inserter(items));
  std::ranges::move(process_items(process_lines(board, state)), std::back_inserter(items));
  return items;
}

void move_cursor(TopState& state, const Board& board, int steps) {
  const std::vector<Item> items = all_items(board, state);
  if (items.empty()) return;
  auto at = std::ranges::find(items, state.cursor);
  if (at == items.end()) {
    // Its row has gone, or there was none.
    at = std::ranges::find(items, state.cursor.value_or(Item{}).pane, &Item::pane);
    state.cursor = at == items.end() ? items.front() : *at;
    return;
  }
  state.cursor = items[std::clamp<ptrdiff_t>(at - items.begin() + steps, 0, std::ssize(items) - 1)];
}

void move_to_pane(TopState& state, const Board& board, int direction) {
  constexpr int kPanes = 3;
  const std::vector<Item> items = all_items(board, state);
  // With no cursor yet, Tab goes to the processes, which are what a full screen hides.
  const int from = state.cursor ? static_cast<int>(state.cursor->pane) : direction > 0 ? 1 : 0;
  for (int step = 1; step <= kPanes; ++step) {
    const auto first =
        std::ranges::find(items, static_cast<Pane>((from + (kPanes + direction) * step) % kPanes), &Item::pane);
    if (first == items.end()) continue;
    state.cursor = *first;
    return;
  }
}

void open_page(TopState& state, Mode mode) {
  state.mode = mode;
  state.scroll = 0;
}

void open_chosen(TopState& state, const Board& board) {
  if (state.cursor->pane != Pane::GpuList || !shows_grid(board, state)) return open_page(state, Mode::Detail);
  state.machine = std::exchange(state.cursor, std::nullopt)->id;
}

void sort_by(TopState& state, SortKey key) {
  state.reversed = key == state.sort && !state.reversed;
  state.sort = key;
}

void ask_about_a_signal(TopState& state, const Board& board) {
  const BoardProcess* process = chosen_process(board, state);
  if (!board.can_signal) {
    state.message = "Signals can be sent only while top is watching this machine live.";
  } else if (process == nullptr) {
    state.message = "Choose a process first, with Tab and the arrows.";
  } else if (!process->is_visible()) {
    state.message =
        "No signal was sent: that PID is from another namespace, and here it would mean a different process.";
  } else {
    state.question = {process->entity};
  }
}

// Only y sends: Enter is too easily pressed twice.
Request answer(const Key& key, TopState& state) {
  size_t& choice = state.question->choice;
  if (key.kind == Up || key.kind == Down) {
    choice = (choice + (key.kind == Down ? 1 : kSignalChoices.size() - 1)) % kSignalChoices.size();
    return {};
  }
  const SignalPrompt question = *std::exchange(state.question, std::nullopt);
  if (key.kind == Character && key.character == 'y') return {.kind = Request::Kind::Signal, .signal = question};
  state.message = "No signal was sent.";
  return {};
}

void edit_filter(const Key& key, TopState& state) {
  if (key.kind == Character && key.character >= ' ' && state.filter.size() < kLongestFilter)
    append_utf8(state.filter, key.character);
  if (key.kind == Backspace) {
    const size_t characters = character_count(state.filter);
    while (!state.filter.empty() && character_count(state.filter) == characters) state.filter.pop_back();
  }
  if (key.kind == Escape) state.filter.clear();
  if (key.kind != Character && key.kind != Backspace) state.mode = Mode::Overview;
}

std::optional<Request> replay_request(const Key& key) {
  using Kind = Request::Kind;
  constexpr double kSkip = 0.05;
  const char32_t typed = key.character;
  if (key.kind == Left || key.kind == Right) return Request{Kind::Step, key.kind == Left ? -1.0 : 1.0};
  if (key.kind == Home || key.kind == End) return Request{Kind::SeekTo, key.kind == Home ? 0.0 : 1.0};
  if (typed >= '0' && typed <= '9') return Request{Kind::SeekTo, (typed - '0') / 10.0};
  if (typed == '[' || typed == ']') return Request{Kind::Skip, typed == '[' ? -kSkip : kSkip};
  if (typed == '+' || typed == '=' || typed == '-') return Request{Kind::Speed, typed == '-' ? 0.5 : 2};
  if (typed == 'n' || typed == 'p') return Request{Kind::Jump, typed == 'p' ? -1.0 : 1.0};
  return std::nullopt;
}

Request type(char32_t character, TopState& state, const Board& board) {
  switch (character) {
    case 'q':
      if (state.mode == Mode::Overview) return {Request::Kind::Quit};
      state.mode = Mode::Overview;
      break;
    case ' ':
      return {Request::Kind::Pause};
    case '?':
    case 'h':
      open_page(state, state.mode == Mode::Help ? Mode::Overview : Mode::Help);
      break;
    case 'g': {
      ++state.graph;
      const Meter& meter = *graphed_meters(board, state).front();
      if (state.mode == Mode::Overview) state.message = sprint("{}: {}", meter.title, info(meter.metric).meaning);
      break;
    }
    case 'c':
      state.compact = !state.compact;
      break;
    case 'i':
      state.shows_idle = !state.shows_idle;
      break;
    case 's':
      sort_by(state, static_cast<SortKey>((static_cast<int>(state.sort) + 1) % static_cast<int>(SortKey::Count)));
      break;
    case 'r':
      state.reversed = !state.reversed;
      break;
    case 't':
      state.tree = !state.tree;
      break;
    case '/':
      state.mode = Mode::Filter;
      break;
    case ',':
    case '.':
      state.command_scroll =
          std::clamp(state.command_scroll + (character == '.' ? kCommandStep : -kCommandStep), 0, 2048);
      break;
    case 'k':
      ask_about_a_signal(state, board);
      break;
    default:
      break;
  }
  return {};
}

Request click(const Key& key, TopState& state, const Board& board, const Screen& screen) {
  const auto spot = std::find_if(screen.hotspots.rbegin(), screen.hotspots.rend(),
                                 [&](const Hotspot& any) { return any.area.holds(key.x, key.y); });
  if (spot == screen.hotspots.rend()) return {};
  if (spot->key) return press(*spot->key, state, board, screen);
  if (spot->seeks) return {Request::Kind::SeekTo, (key.x - spot->area.x) / std::max(spot->area.width - 1.0, 1.0)};
  if (spot->sort) sort_by(state, *spot->sort);
  if (spot->item && std::exchange(state.cursor, spot->item) == spot->item) open_chosen(state, board);
  return {};
}

void navigate(Key::Kind kind, TopState& state, const Board& board, const Screen& screen) {
  const bool overview = state.mode == Mode::Overview;
  const int steps = kind == Up ? -1 : kind == Down ? 1 : kind == PageUp ? -kPage : kind == PageDown ? kPage : 0;
  if (!overview) {
    state.scroll = std::clamp(state.scroll + steps, 0, screen.most_scroll);
    if (kind == Escape || kind == Enter || kind == Backspace) state.mode = Mode::Overview;
  } else if (steps != 0 || kind == Home || kind == End) {
    move_cursor(state, board, steps != 0 ? steps : kind == End ? INT16_MAX : -INT16_MAX);
  } else if (kind == Tab || kind == BackTab) {
    move_to_pane(state, board, kind == Tab ? 1 : -1);
  } else if (kind == Left || kind == Right) {
    type(kind == Left ? ',' : '.', state, board);
  } else if (kind == Enter && state.cursor) {
    open_chosen(state, board);
  } else if (kind == Escape && !state.machine.empty() && state.filter.empty()) {
    state.cursor = Item{Pane::GpuList, std::exchange(state.machine, {})};
  } else if (kind == Escape) {
    state.filter.clear();
    state.cursor.reset();
  }
}

}  // namespace

Request press(const Key& key, TopState& state, const Board& board, const Screen& screen) {
  if (key.kind == Resize) return {};
  state.message.clear();
  if (state.question) return answer(key, state);
  if (state.mode == Mode::Filter) {
    edit_filter(key, state);
    return {};
  }
  if (key.kind == Click) return click(key, state, board, screen);
  if (const auto request = board.playback ? replay_request(key) : std::nullopt) return *request;
  if (key.kind == Character) return type(key.character, state, board);
  navigate(key.kind, state, board, screen);
  return {};
}

}  // namespace gpuwhy::view
