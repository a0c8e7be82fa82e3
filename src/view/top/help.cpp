#include "view/top/help.h"

#include "view/top/meters.h"

namespace gpuwhy::view {
namespace {

constexpr int kLabelWidth = 16;

using Keys = std::initializer_list<std::pair<const char*, const char*>>;

void add_section(Document& page, const char* title) {
  page.blank_line();
  page.add({title, kBold});
}

void add_keys(Document& page, Keys keys) {
  for (const auto& [key, effect] : keys) page.add({key, {Ink::Accent}}, kLabelWidth, {effect});
}

void add_servers_help(Document& page) {
  add_section(page, "Model servers");
  add_keys(
      page,
      {{"RUN, WAIT", "Requests that are running, and requests that wait in the queue."},
       {"KV", "Share of the KV (key-value) cache in use, on the server's fullest engine."},
       {"TTFT", "Mean time to first token."},
       {"ITL", "Inter-token latency: the mean time between two tokens of one request."},
       {"TOK/S, REQ/S", "Tokens generated per second, or requests per second if there are no tokens."},
       {"ON CPU", "Share of the model that is not on a GPU."},
       {"MBU", "Model bandwidth utilization: the share of the peak memory bandwidth that is used to read the weights."},
       {"1M TOK", "The GPU cost of one million generated tokens. It needs --price."}});
  page.add({"RUN, WAIT and KV are the latest readings. The other figures cover the last 30 s.", kFaint});
}

}  // namespace

void draw_help(Screen& screen, Area area, const Board& board, const TopState& state) {
  Document page(area);
  page.add({"Keys", kBold});
  add_keys(page, {{"↑ ↓ Tab", "Choose a GPU, a finding or a process. Or click it."},
                  {"Enter, Esc", "Open its details (or click it again), and go back"},
                  {"i", "Show or hide idle GPUs"},
                  {"g, c", "Graph the next metric; switch to one row for each GPU"},
                  {"s, r", "Sort processes by the next column; reverse the order"},
                  {"/", "Filter processes by PID, user, job, command or GPU (gpu3)"},
                  {"t", "Show processes as a tree, with their children"},
                  {", .", "Scroll the commands left and right"},
                  {"k", "Send a signal to the chosen process. top asks first."},
                  {"Space", "Pause"},
                  {"q", "Quit"}});
  if (board.playback) {
    add_section(page, "Replay");
    add_keys(page, {{"← →", "Step one reading"},
                    {"[ ]", "Skip back or forward by 5%. Or click the timeline."},
                    {"Home, End, 0-9", "Go to the start, the end, or 0% to 90% of the way"},
                    {"n, p", "Go to the next or the previous finding"},
                    {"+ -", "Faster, slower"}});
  }
  if (!board.notes.empty()) add_section(page, "Notes");
  for (const std::string& note : board.notes) page.add({note});
  add_section(page, "What the metrics really mean");
  page.add({"An SM (streaming multiprocessor) is one of the GPU's compute units.", kFaint});
  for (const Meter& meter : all_meters())
    page.add({meter.label, {Ink::Accent}}, kLabelWidth, {std::string(info(meter.metric).meaning)});
  add_keys(page, {{"Throttle", "Why the clock is lowered. 'power' is normal under full load."},
                  {"UTIL", "For a process: the share of time in which it had a kernel running."},
                  {"CPU", "100% is one core."},
                  {"CHILDREN", "The number of child processes, such as data-loader workers, and their mean CPU use."},
                  {"DOING, LINE",
                   "What a Python process did most in the last 5 s, and on which line of your code. A live process is "
                   "sampled only while its GPU has idle periods, or while you have chosen it."},
                  {"iowait", "Share of CPU time spent idle while waiting for the disk."},
                  {"disk, net", "Megabytes per second: read/written, and received/sent. IB is InfiniBand."},
                  {"n/a", "The GPU or the log does not report this. It does not mean zero."}});
  page.add({"Load figures and bars are means over 3 s. Each column of a graph is one reading.", kFaint});
  if (!board.servers().empty()) add_servers_help(page);
  add_section(page, "States");
  for (size_t i = 0; i < static_cast<size_t>(State::Count); ++i) {
    const auto any = static_cast<State>(i);
    page.add(state_words({.state = any}), kLabelWidth, {std::string(meaning_of(any))});
  }
  page.draw(screen, state);
}

}  // namespace gpuwhy::view
