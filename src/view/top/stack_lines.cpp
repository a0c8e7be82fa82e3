#include "view/top/stack_lines.h"

#include <numeric>

#include "base/safe_text.h"
#include "base/text.h"
#include "base/units.h"
#include "view/stacks/labels.h"

namespace gpuwhy::view {
namespace {

constexpr size_t kInnermostFrames = 3;  // come before all but one of the user's own
constexpr int kFewestStackRows = 5;     // the page scrolls if it has fewer
constexpr int kUsualStackRows = 12;
constexpr int kRowsForGraphs = 16;

// The file's name and the line are at the end.
std::string cut_at_the_front(std::string_view text, int width) {
  if (columns_of(text) <= width) return std::string(text);
  const std::u32string characters = printable_characters(text);
  size_t first = characters.size();
  for (int used = 1; first > 0 && used + columns_of(characters[first - 1]) <= width; --first)
    used += columns_of(characters[first - 1]);
  std::string cut = "…";
  for (const char32_t character : characters.substr(first)) append_utf8(cut, character);
  return cut;
}

std::string padded_to(const std::string& text, int width) {
  return text + std::string(std::max(width - columns_of(text), 0), ' ');
}

// Lines up the places, functions and source of some frames.
class FrameColumns {
 public:
  explicit FrameColumns(int width) : width_(width) {}

  void make_room_for(const Frame& frame) {
    place_ = std::max(place_, std::min(columns_of(place_of(frame)), width_ * 4 / 9));
    if (!frame.source.empty()) function_ = std::max(function_, std::min(columns_of(frame.function), width_ / 4));
  }

  std::string line(const Frame& frame) const {
    return sprint("{}  {}  {}", padded_to(cut_at_the_front(place_of(frame), place_), place_),
                  padded_to(frame.function, function_), frame.source);
  }

 private:
  int width_;
  int place_ = 0;
  int function_ = 0;
};

// Positions, the most needed first: the user's innermost line, the innermost frames, the user's others, the rest.
std::vector<size_t> frames_by_need(const Stack& stack) {
  std::vector<size_t> positions(stack.frames.size());
  std::iota(positions.rbegin(), positions.rend(), 0);
  std::ranges::stable_sort(positions, {}, [&](size_t i) {
    if (i == stack.site || i + 1 == stack.frames.size()) return 0;
    if (i + kInnermostFrames >= stack.frames.size()) return 1;
    return is_own_code(*stack.frames[i], stack.own_frame()->origin) ? 2 : 3;
  });
  return positions;
}

std::vector<bool> frames_that_fit(const Stack& stack, int rows) {
  std::vector<bool> shown(stack.frames.size(), std::ssize(stack.frames) <= rows);
  int used = 1;  // by one run of all the frames
  for (const size_t i : frames_by_need(stack)) {
    // Showing a frame splits a run in two, shortens it, or takes its place.
    const int more = (i > 0 && !shown[i - 1] ? 1 : 0) + (i + 1 < shown.size() && !shown[i + 1] ? 1 : 0);
    if (shown[i] || used + more > rows) continue;
    shown[i] = true;
    used += more;
  }
  // A line that stands for one frame may as well be that frame.
  for (size_t i = 0; i < shown.size(); ++i) {
    if ((i == 0 || shown[i - 1]) && (i + 1 == shown.size() || shown[i + 1])) shown[i] = true;
  }
  return shown;
}

std::string shares_text(const Doing& doing) {
  std::vector<std::string> parts;
  for (const auto& [activity, share] : doing.shares) {
    if (share >= 0.005) parts.push_back(sprint("{} {}", activity_phrase(activity), percent(share)));
  }
  return join(parts, " · ");
}

void add_stack(Document& page, int label_width, const Doing& doing) {
  const StackSample& usual = *doing.usual;
  const std::string share = percent(doing.line_share);
  const FramePtr own = usual.stack->own_frame();
  if (!own) {
    page.add({"Stack", kFaint}, label_width,
             {sprint("For {} of the time, the stack changes too fast to be read.", share), kFaint});
    return;
  }
  page.add({"Stack", kFaint}, label_width,
           {sprint("{} of the time in {}{}, most often as:", share, place_of(*own),
                   usual.role == ThreadRole::Main ? "" : ", in another thread that holds the GIL"),
            kFaint});
  const int room = page.rows_left();
  const int rows = std::max({kFewestStackRows, std::min(room, kUsualStackRows), room - kRowsForGraphs});
  // On a narrow screen, the source needs the labels' room.
  const int indent = page.width() < 100 ? 2 : label_width;
  for (const Words& line : stack_lines(*usual.stack, page.width() - indent, rows)) page.add_line({}, indent, line);
}

}  // namespace

std::string activity_cell(const Doing& doing) {
  if (!doing.usual) return "";
  const Activity activity = activity_of(*doing.usual->stack, doing.usual->state);
  if (activity == Activity::OwnCode && doing.usual->stack->frames.empty()) return "python";
  return std::string(activity == Activity::ForwardBackward ? "fwd+bwd" : name_of(activity));
}

std::string line_cell(const Doing& doing, int width) {
  const FramePtr own = doing.usual ? doing.usual->stack->own_frame() : nullptr;
  return own ? cut_at_the_front(place_of(*own), width) : "";
}

std::vector<std::string> hot_spot_lines(std::span<const HotSpot> spots, int width) {
  FrameColumns columns(width);
  for (const HotSpot& spot : spots) {
    if (spot.frame) columns.make_room_for(*spot.frame);
  }
  std::vector<std::string> lines;
  for (const HotSpot& spot : spots) {
    const std::string what = spot.frame ? columns.line(*spot.frame) : std::string(frameless_phrase(spot.activity));
    std::vector<std::string> whose;
    if (spot.rank) whose.push_back(sprint("rank {}", *spot.rank));
    if (spot.role != ThreadRole::Main) whose.emplace_back(thread_phrase(spot.role));
    lines.push_back(sprint("{:>4}  {}{}", percent(spot.share), trim(what),
                           whose.empty() ? "" : sprint("  ({})", join(whose, ", "))));
  }
  return lines;
}

std::vector<Words> stack_lines(const Stack& stack, int width, int rows) {
  const std::vector<bool> shown = frames_that_fit(stack, rows);
  FrameColumns columns(width);
  for (size_t i = 0; i < shown.size(); ++i) {
    if (shown[i]) columns.make_room_for(*stack.frames[i]);
  }
  std::vector<Words> lines;
  size_t left_out = 0;
  for (size_t i = 0; i < shown.size(); ++i) {
    const Frame& frame = *stack.frames[i];
    if (shown[i]) {
      lines.push_back({columns.line(frame), is_own_code(frame, stack.own_frame()->origin) ? kBold : kFaint});
    } else if (++left_out; i + 1 == shown.size() || shown[i + 1]) {
      lines.push_back({sprint("… {} frames", std::exchange(left_out, 0)), kFaint});
    }
  }
  return lines;
}

void add_python(Document& page, int label_width, const BoardProcess& process) {
  const Doing& doing = process.doing;
  if (is_refused(doing.access)) {
    page.add({"Python", kFaint}, label_width,
             {way_to_get_stacks(doing.access, doing.python_version, process.entity->pid.value_or(0))});
  }
  if (!doing.usual) return;
  page.add({"Doing", kFaint}, label_width, {shares_text(doing)});
  const char* label = "Workers";
  for (const std::string& line : hot_spot_lines(doing.workers, page.width() - label_width))
    page.add_line({std::exchange(label, ""), kFaint}, label_width, {line});
  if (!is_refused(doing.access)) add_stack(page, label_width, doing);
}

}  // namespace gpuwhy::view
